//! Prints the C header that `src/ffi` describes. Run it from the top of the repository.

use std::error::Error;
use std::io;

fn main() -> Result<(), Box<dyn Error>> {
    let config = cbindgen::Config::from_file("abi/header/cbindgen.toml")?;
    let header = cbindgen::Builder::new().with_config(config).with_src("src/ffi/mod.rs");
    header.generate()?.write(io::stdout().lock());
    Ok(())
}
