//! Prints a C program that compares what is mirrored of an ABI with the `mpi.h` it is built with.

#[cfg(target_os = "linux")]
fn main() {
    use mapmoor_mpi::{Abi, CONSTANTS, OBJECTS, Status};

    let name = std::env::args().nth(1).expect("usage: header_checks ABI");
    let abi = Abi::ALL.into_iter().find(|abi| abi.name() == name).expect("there is no such ABI");
    let mut checks = vec![
        format!("sizeof(MPI_Status) <= {}", size_of::<Status>()),
        format!("_Alignof(MPI_Status) <= {}", align_of::<Status>()),
        "sizeof(MPI_Offset) == 8 && sizeof(MPI_Count) == 8".into(),
        "sizeof(MPI_Aint) == sizeof(void *) && sizeof(MPI_File) == sizeof(void *)".into(),
    ];
    let width = if abi.has_narrow_handles() { "int" } else { "void *" };
    for kind in ["Comm", "Datatype", "Errhandler", "Info", "Op", "Request", "Win"] {
        checks.push(format!("sizeof(MPI_{kind}) == sizeof({width})"));
    }
    checks.extend(abi.errors_abort().map(|value| format!("(intptr_t)MPI_ERRORS_ABORT == {value}")));
    for (name, values) in CONSTANTS {
        checks.push(format!("(long long)(intptr_t){name} == {}", values[abi as usize]));
    }
    for (name, symbol, [mpich, standard]) in OBJECTS {
        checks.push(match abi {
            Abi::OpenMpi => format!("(void *){name} == (void *)&{}", symbol.to_string_lossy()),
            Abi::Mpich => format!("(intptr_t){name} == {mpich}"),
            Abi::Standard => format!("(intptr_t){name} == {standard}"),
        });
    }
    println!(
        "#include <mpi.h>\n#include <stdint.h>\n#include <stdio.h>\nint main(void) {{\n  int wrong = 0;"
    );
    checks.iter().for_each(|check| println!("  if (!({check})) wrong = puts({check:?}) >= 0;"));
    println!("  return wrong;\n}}");
}

#[cfg(not(target_os = "linux"))]
fn main() {}
