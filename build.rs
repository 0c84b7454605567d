//! Names the groups of systems that share code, for `cfg`.

fn main() {
    let os = std::env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(has_sysv, linux_kernel)");
    if matches!(os.as_str(), "linux" | "macos") {
        println!("cargo::rustc-cfg=has_sysv");
    }
    if matches!(os.as_str(), "linux" | "android") {
        println!("cargo::rustc-cfg=linux_kernel");
    }
}
