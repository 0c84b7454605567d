//! Hints and sizes, as Open MPI defines them and as people type them.

use fastrand::Rng;
use mapmoor::ErrorKind::*;
use mapmoor::Result;
use mapmoor::hugepage::{Options, parse_size, query_among};

use crate::common::assert_fails;
use crate::{MIB, options};

const GIB: u64 = 1 << 30;

fn query_with(hints: &str, options: &Options) -> Result<(u64, i32)> {
    query_among(&[2 * MIB, GIB, 16 * GIB], hints, options).map(|it| (it.page_size, it.priority))
}

fn query(hints: &str) -> Result<(u64, i32)> {
    query_with(hints, &Options::default())
}

/// The same text in random letter case, with random space around it.
fn typed(rng: &mut Rng, text: &str) -> String {
    let mut space = || rng.choice(["", "", " ", "\t", "\r\n", "\u{a0}"]).unwrap();
    let (before, after) = (space(), space());
    let letters = text.chars().map(|c| if rng.bool() { c.to_ascii_uppercase() } else { c });
    format!("{before}{}{after}", letters.collect::<String>())
}

#[test]
fn priorities_are_those_of_open_mpi() {
    for (hints, expected) in [
        ("", (2 * MIB, 20)),
        ("page_size=0", (2 * MIB, 20)),
        ("colour=red,,flag", (2 * MIB, 20)),
        ("page_size=2M", (2 * MIB, 70)),
        ("page_size=\"2 MiB\"", (2 * MIB, 70)),
        ("mpool=hugepage", (2 * MIB, 100)),
        ("mpool=mapmoor", (2 * MIB, 100)),
        ("mpool=hugepage, page_size=1G", (GIB, 100)),
    ] {
        assert_eq!(query(hints).unwrap(), expected, "{hints}");
    }
    for (priority, bid) in [(-30, -10), (0, 20), (79, 99), (80, 100), (i32::MAX, 100)] {
        assert_eq!(
            query_with("page_size=1g", &options(|it| it.priority = priority)).unwrap().1,
            bid
        );
    }
    assert_eq!(query_with("", &options(|it| it.page_size = 16 * GIB)).unwrap(), (16 * GIB, 20));
}

#[test]
fn what_cannot_be_served_is_named() {
    assert_fails(query_among(&[], "", &Options::default()), Unsupported, &["no huge pages"]);
    assert_fails(query("mpool=memkind"), NotFound, &["\"memkind\""]);
    assert_fails(query("page_size=4M"), NotFound, &["4 MiB", "2 MiB, 1 GiB"]);
    for junk in ["", "M", "-2M", "2.5M", "2 M M", "2iB", "0x", "08", "2M;mpool=hugepage"] {
        assert_fails(query(&format!("page_size={junk}")), InvalidArgument, &["not a size"]);
    }
    for hints in ["page_size:2M", "page_size 2M", "a=b; page_size=2M"] {
        assert_fails(query(hints), InvalidArgument, &["key=value"]);
    }
    for vast in ["18446744073709551616", "17179869184G"] {
        assert_fails(parse_size(vast), OutOfRange, &[vast]);
    }
}

#[test]
fn every_spelling_of_a_size_gives_its_value() {
    let mut rng = Rng::with_seed(6);
    for _ in 0..20_000 {
        let number = rng.u64(..) >> rng.u32(..64);
        let digits = [format!("{number}"), format!("{number:#x}"), format!("0{number:o}")];
        let (prefix, shift) = rng.choice([("k", 10), ("m", 20), ("g", 30)]).unwrap();
        let unit = format!("{prefix}{}", rng.choice(["", "b", "ib"]).unwrap());
        let (unit, shift) = rng.choice([("", 0), (unit.as_str(), shift)]).unwrap();
        let digits = rng.choice(digits).unwrap();
        let text = typed(&mut rng, &digits) + &typed(&mut rng, unit);
        assert_eq!(parse_size(&text).ok(), number.checked_mul(1 << shift), "{text:?}");
    }
}

#[test]
fn the_last_hint_of_each_key_wins_however_it_is_typed() {
    let mut rng = Rng::with_seed(6);
    let known = [
        ("page_size", "2m"),
        ("page_size", "1 gib"),
        ("page_size", "0"),
        ("page_size", "8k"),
        ("mpool", "hugepage"),
        ("mpool", "other"),
        ("unknown", "1"),
    ];
    for _ in 0..5000 {
        let hints: Vec<_> = (0..rng.usize(..6)).map(|_| rng.choice(known).unwrap()).collect();
        let last = |key| hints.iter().rfind(|hint| hint.0 == key).map(|(k, v)| format!("{k}={v}"));
        let clean = [last("mpool"), last("page_size")].map(Option::unwrap_or_default).join(",");
        let messy = hints.iter().map(|(k, v)| typed(&mut rng, k) + "=" + &typed(&mut rng, v));
        let messy = messy.collect::<Vec<_>>().join(",");
        let outcome = |hints| query(hints).map_err(|error| error.kind());
        assert_eq!(outcome(&messy), outcome(&clean), "{messy:?}");
    }
}

#[test]
fn junk_gives_an_available_size_or_an_error_that_is_safe_to_print() {
    let mut rng = Rng::with_seed(6);
    let pieces =
        ["page_size", "mpool", "=", "=", ",", "0", "0x", "2", "M", "é", "\x1b", "\n", "\0"];
    for _ in 0..20_000 {
        let hints: String = (0..rng.usize(..8)).map(|_| rng.choice(pieces).unwrap()).collect();
        match query(&hints) {
            Ok((size, _)) => assert_eq!(size, 2 * MIB, "{hints:?}"),
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{hints:?}"),
        }
    }
}
