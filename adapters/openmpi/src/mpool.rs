//! `mpool/mapmoor`: serves `MPI_Alloc_mem` from mapmoor's huge page allocator.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::mem;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use mapmoor::hugepage::{self, Choice, Options};
use mapmoor::{Result, settings};

use crate::host::{self, Version};
use crate::mca::{self, OPAL_ERR_NOT_AVAILABLE, OPAL_ERR_NOT_FOUND, OPAL_SUCCESS, Registry};
use mapmoor_mpi::report::Part;

const PART: Part = Part(c"mpool component");

/// `mca_mpool_base_component_t`.
#[repr(C)]
struct Component {
    base: mca::Component,
    query: Query,
}

type Query = unsafe extern "C" fn(*const c_char, *mut c_int, *mut *const Module) -> c_int;

#[unsafe(export_name = "mca_mpool_mapmoor_component")]
static mut COMPONENT: Component = {
    let mut base = mca::Component::new("opal", "mpool", [3, 0, 0]);
    base.register = Some(register);
    base.open = Some(open);
    base.close = Some(close);
    Component { base, query }
};

/// `mca_mpool_base_module_t`, then our own field. There is one for each page size.
#[repr(C)]
struct Module {
    component: *mut Component,
    base: mca::Hook,
    alloc: extern "C" fn(&Module, usize, usize, u32) -> *mut u8,
    realloc: unsafe extern "C" fn(&Module, *mut u8, usize) -> *mut u8,
    free: unsafe extern "C" fn(&Module, *mut u8),
    finalize: mca::Hook,
    /// These fields differ between 4.1 and 5.0. Zero suits them all.
    rest: [usize; 4],
    options: Options,
}

// SAFETY: nobody changes a module, and we never follow its pointer.
unsafe impl Sync for Module {}
// SAFETY: as above.
unsafe impl Send for Module {}

/// It is never dropped: the host frees into a module after it has closed the component.
struct State {
    defaults: Options,
    sizes: Vec<u64>,
    modules: Vec<Module>,
}

thread_local! {
    /// The last hints that were served. The host asks at every allocation, and a program tends to
    /// repeat its hints.
    static LAST: RefCell<(Vec<u8>, Option<Choice>)> = RefCell::default();
}

fn remembered(hints: &CStr) -> Option<Choice> {
    let known =
        |(last, choice): &(Vec<u8>, Option<Choice>)| choice.filter(|_| last == hints.to_bytes());
    LAST.try_with(|last| known(&*last.try_borrow().ok()?)).ok()?
}

impl State {
    fn choose(&self, hints: &CStr) -> Result<Choice> {
        let choice = hugepage::query_among(&self.sizes, &hints.to_string_lossy(), &self.defaults)
            .inspect_err(|error| {
            PART.passed_over(error, c"hint at a page size that `mapmoor doctor` lists");
        })?;
        if !hints.is_empty() {
            let remedy = c"raise --mca mpool_hugepage_priority, or hint mpool=mapmoor";
            PART.passed_over_so_far("another pool outbid it", remedy);
        }
        let _ = LAST.try_with(|last| last.replace((hints.to_bytes().into(), Some(choice))));
        Ok(choice)
    }
}

static STATE: OnceLock<State> = OnceLock::new();

#[inline]
fn guard<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    mca::guard("mpool", body)
}

fn host() -> Result<(Version, Registry)> {
    Ok((
        Version::require(|it| matches!(it, Version(4, 1, _) | Version(5, 0, _)))?,
        Registry::find()?,
    ))
}

fn own_page_size(registry: &Registry) -> String {
    let help = c"Default page size, such as 2M or 16G. If empty, mpool_hugepage_page_size";
    registry.text([c"opal", c"mpool", c"mapmoor", c"page_size"], help)
}

fn add_counter(registry: &Registry, component: &'static CStr) {
    unsafe extern "C" fn read(_: *const c_void, value: *mut c_void, _: *mut c_void) -> c_int {
        // SAFETY: the host passes room for the type that the counter was added with.
        unsafe { value.cast::<c_ulong>().write_unaligned(hugepage::bytes_allocated() as c_ulong) };
        OPAL_SUCCESS
    }
    let help = c"Bytes that mapmoor's pool holds from the system";
    registry.size_counter([c"opal", c"mpool", component, c"bytes_allocated"], help, read);
}

extern "C" fn register() -> c_int {
    let registered = guard(|| {
        let (_, registry) =
            host().inspect_err(|error| PART.passed_over(error, c"use Open MPI 4.1 or 5.0"))?;
        own_page_size(&registry);
        add_counter(&registry, c"mapmoor");
        Ok(OPAL_SUCCESS)
    });
    registered.unwrap_or(OPAL_ERR_NOT_AVAILABLE)
}

/// By now the stock component, if it is in use, has added its settings.
extern "C" fn open() -> c_int {
    let opened = guard(|| {
        let (version, registry) = host()?;
        let stock = |name, help, default| {
            registry.int([c"opal", c"mpool", c"hugepage", name], help, default)
        };
        let mut defaults = Options::default();
        defaults.priority = stock(c"priority", c"Priority of huge pages", defaults.priority);
        defaults.page_size = match own_page_size(&registry).trim() {
            "" => stock(c"page_size", c"Default page size", defaults.page_size as c_int) as u64,
            text => hugepage::parse_size(text)?,
        };
        // We outbid the stock component, so whoever watches its counter means ours.
        add_counter(&registry, c"hugepage");
        let sizes = hugepage::sizes();
        settings::log(format_args!("mpool: active in {version}, with page sizes {sizes:?}"))?;
        if sizes.is_empty() {
            PART.passed_over("this system has no huge pages", c"see `mapmoor doctor`");
        } else {
            let remedy = c"give MPI_Alloc_mem the info mpool_hints=page_size=2M, or pass --mca mpool_base_default_hints page_size=2M";
            PART.passed_over_so_far("no allocation asked for huge pages", remedy);
        }
        let modules = sizes.iter().copied().map(module).collect();
        STATE.get_or_init(|| State { defaults, sizes, modules });
        spare_stock_queries();
        Ok(OPAL_SUCCESS)
    });
    opened
        .inspect_err(|error| PART.passed_over(error, c"correct that setting"))
        .unwrap_or(OPAL_ERR_NOT_AVAILABLE)
}

/// The host asks every component at every allocation, and the stock one takes longer to parse the
/// hints than all the rest of the call. So it now declines those for which we have outbid it.
fn spare_stock_queries() {
    static STOCK: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    unsafe extern "C" fn filter(
        hints: *const c_char,
        priority: *mut c_int,
        module: *mut *const Module,
    ) -> c_int {
        // SAFETY: the host passes a C string or NULL, and calls this only through the component
        // whose query is in `STOCK`.
        unsafe {
            if !hints.is_null() && remembered(CStr::from_ptr(hints)).is_some() {
                return OPAL_ERR_NOT_FOUND;
            }
            mem::transmute::<*mut c_void, Query>(STOCK.load(Relaxed))(hints, priority, module)
        }
    }
    let Ok(stock) = host::symbol(c"mca_mpool_hugepage_component") else { return };
    // SAFETY: it starts as every pool's component does, and is writable. The host opens components
    // in one thread, before any query. This library is never unloaded, so the filter can stay.
    let query = unsafe { &mut stock.cast::<Component>().as_mut().query };
    let before = mem::replace(query, filter) as *mut c_void;
    if before != filter as *mut c_void {
        STOCK.store(before, Relaxed);
    }
}

extern "C" fn close() -> c_int {
    let _ = guard(|| {
        hugepage::trim();
        Ok(())
    });
    OPAL_SUCCESS
}

fn module(page_size: u64) -> Module {
    let mut options = Options::default();
    options.page_size = page_size;
    let component = &raw mut COMPONENT;
    Module { component, base: None, alloc, realloc, free, finalize: None, rest: [0; 4], options }
}

unsafe extern "C" fn query(
    hints: *const c_char,
    priority: *mut c_int,
    module: *mut *const Module,
) -> c_int {
    let Some(state) = STATE.get().filter(|it| !it.sizes.is_empty()) else {
        return OPAL_ERR_NOT_AVAILABLE;
    };
    // SAFETY: the host passes a C string, or NULL.
    let hints = if hints.is_null() { c"" } else { unsafe { CStr::from_ptr(hints) } };
    let Some(choice) = remembered(hints).or_else(|| guard(|| state.choose(hints)).ok()) else {
        return OPAL_ERR_NOT_FOUND;
    };
    // SAFETY: the host passes writable pointers, or NULL.
    unsafe {
        if !priority.is_null() {
            // A tie would go to whichever component was asked first.
            priority.write(choice.priority + 1);
        }
        if !module.is_null() {
            module.write(
                &state.modules[state.sizes.partition_point(|&size| size < choice.page_size)],
            );
        }
    }
    OPAL_SUCCESS
}

extern "C" fn alloc(module: &Module, size: usize, alignment: usize, _flags: u32) -> *mut u8 {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| PART.active("it served an allocation"));
    mca::quick_guard("mpool", || {
        // The host asks for 8 or 16, and programs have come to count on a cache line.
        hugepage::alloc(size.max(1) as u64, alignment.max(64) as u64, &module.options)
    })
    .map_or(ptr::null_mut(), NonNull::as_ptr)
}

unsafe extern "C" fn realloc(module: &Module, block: *mut u8, size: usize) -> *mut u8 {
    let Some(block) = NonNull::new(block) else { return alloc(module, size, 0, 0) };
    // SAFETY: the host gives up its own block.
    mca::quick_guard("mpool", || unsafe { hugepage::realloc(block, size.max(1) as u64) })
        .map_or(ptr::null_mut(), NonNull::as_ptr)
}

unsafe extern "C" fn free(_: &Module, block: *mut u8) {
    let Some(block) = NonNull::new(block) else { return };
    // SAFETY: the host gives up its own block.
    let _ = mca::quick_guard("mpool", || unsafe { hugepage::free(block) });
}
