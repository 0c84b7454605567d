//! Has ctest2 write the checks. A changed signature or field type already fails here, in the C
//! compiler; a changed size, offset or value fails when the program runs.

fn main() {
    let [include, library] = ["MAPMOOR_INCLUDE_DIR", "MAPMOOR_LIBRARY_DIR"].map(|name| {
        println!("cargo::rerun-if-env-changed={name}");
        std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; use `make test-c`"))
    });
    println!("cargo::rerun-if-changed={include}/mapmoor.h");
    println!("cargo::rerun-if-changed=src/released.rs");

    ctest2::TestGenerator::new()
        .header("mapmoor.h")
        .include(include)
        .type_name(|name, _, _| name.to_owned())
        .skip_signededness(|name| name.ends_with("_fn"))
        // It fills structs with arbitrary bytes, which a `bool` cannot hold.
        .skip_roundtrip(|_| true)
        .generate("src/released.rs", "checks.rs");

    println!("cargo::rustc-link-search={library}");
    println!("cargo::rustc-link-lib=dylib=mapmoor");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{library}");
}
