//! Someone else's Rust library, with its own copy of the standard one.

/// Panics and recovers as the program starts, which needs this copy's unwinding to be intact.
#[unsafe(no_mangle)]
pub extern "C" fn other_start() {
    let caught = std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(())));
    println!("caught: {}", caught.is_err());
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = other_start;
