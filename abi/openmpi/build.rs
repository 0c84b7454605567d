//! Has ctest2 write the checks of each constant, and of each field's offset, size and type.

use std::path::Path;
use std::{env, fs};

const MIRROR: &str = "../../adapters/openmpi/src/sharedfp/mirror.rs";
const MCA: &str = "../../adapters/openmpi/src/mca.rs";

/// Mirrors of only the first fields of a struct.
const STARTS: [&str; 3] = ["mca_base_component_t", "mca_fs_base_module_t", "ompio_file_t"];

fn main() {
    println!("cargo::rerun-if-changed={MIRROR}\ncargo::rerun-if-changed={MCA}");
    println!("cargo::rerun-if-env-changed=OPENMPI_INCLUDE_DIRS");
    let folders = env::var("OPENMPI_INCLUDE_DIRS").expect("no headers given; use `make test-c`");

    // One file that stands alone: the mirrors, and the head that all components share.
    let (mirror, mca) = (fs::read_to_string(MIRROR).unwrap(), fs::read_to_string(MCA).unwrap());
    let head = mca.split("pub struct Component").nth(1).and_then(|rest| rest.split_once('}'));
    let head = head.expect("mca.rs declares `Component`").0;
    let items =
        mirror.lines().filter(|line| !["//!", "#![", "use "].iter().any(|s| line.starts_with(s)));
    let items = items.collect::<Vec<_>>().join("\n");
    let source = Path::new(&env::var("OUT_DIR").unwrap()).join("mirror.rs");
    fs::write(&source, format!("{items}\n#[repr(C)] pub struct Component{head}}}")).unwrap();

    let mut generator = ctest2::TestGenerator::new();
    for folder in folders.split_whitespace() {
        generator.include(folder);
    }
    generator
        .header("ompi/mca/common/ompio/common_ompio.h")
        .flag("-Wno-unused-parameter")
        .type_name(|name, _, _| c_name(name).to_owned())
        .skip_struct(|name| name == "Component")
        .skip_type(|name| name != "MPI_Offset")
        .skip_field(|_, field| field == "sharedfpm_version")
        // Pointers that are never followed, and an enum.
        .skip_field_type(|_, field| {
            ["f_fh", "f_mem_convertor", "f_file_convertor", "f_io_array", "f_fstype"]
                .contains(&field)
        })
        .skip_roundtrip(|_| true)
        .generate(&source, "checks.rs");

    // ctest2 has no switch for the size of a struct alone.
    let checks = source.with_file_name("checks.rs");
    let drop_call = |text: String, name: &&str| text.replace(&format!("size_align_{name}();"), "");
    fs::write(&checks, STARTS.iter().fold(fs::read_to_string(&checks).unwrap(), drop_call))
        .unwrap();
}

fn c_name(name: &str) -> &str {
    match name {
        "Handle" => "ompio_file_t *",
        "Comm" => "ompi_communicator_t *",
        "Type" => "ompi_datatype_t *",
        "Info" => "opal_info_t *",
        "Request" => "ompi_request_t *",
        "Status" => "ompi_status_public_t",
        "iovec" => "struct iovec",
        _ => name,
    }
}
