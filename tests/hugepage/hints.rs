//! Hints and sizes, as Open MPI defines them and as people type them.

use mapmoor::ErrorKind::*;
use mapmoor::Result;
use mapmoor::hugepage::{Options, parse_size, query_among};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::common::{assert_fails, for_all};
use crate::{MIB, options};

const GIB: u64 = 1 << 30;

fn query_with(hints: &str, options: &Options) -> Result<(u64, i32)> {
    query_among(&[2 * MIB, GIB, 16 * GIB], hints, options).map(|it| (it.page_size, it.priority))
}

fn query(hints: &str) -> Result<(u64, i32)> {
    query_with(hints, &Options::default())
}

/// One way to type a word: the space around it, and a bit for each letter that is a capital.
#[derive(Debug)]
struct Typing(&'static str, u32, &'static str);

impl Typing {
    fn any() -> impl Strategy<Value = Self> {
        let space = || select(&["", "", " ", "\t", "\r\n", "\u{a0}"]);
        (space(), any::<u32>(), space()).prop_map(|(before, bits, after)| Self(before, bits, after))
    }

    fn of(&self, word: &str) -> String {
        let Self(before, capitals, after) = self;
        let case = |(at, c): (usize, char)| match capitals >> at & 1 {
            1 => c.to_ascii_uppercase(),
            _ => c,
        };
        format!("{before}{}{after}", word.char_indices().map(case).collect::<String>())
    }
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
    let number = (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
    let unit = (select(&[("k", 10), ("m", 20), ("g", 30)]), select(&["", "b", "ib"]))
        .prop_map(|((prefix, shift), suffix)| (format!("{prefix}{suffix}"), shift));
    let unit = prop_oneof![Just((String::new(), 0)), unit];
    let spellings = (number, select(&[10, 16, 8]), unit, [Typing::any(), Typing::any()]);
    for_all(10_000, spellings, |(number, base, (unit, shift), typing)| {
        let digits = match base {
            10 => format!("{number}"),
            16 => format!("{number:#x}"),
            _ => format!("0{number:o}"),
        };
        let text = typing[0].of(&digits) + &typing[1].of(&unit);
        assert_eq!(parse_size(&text).ok(), number.checked_mul(1 << shift), "{text:?}");
    });
}

#[test]
fn the_last_hint_of_each_key_wins_however_it_is_typed() {
    let known = select(&[
        ("page_size", "2m"),
        ("page_size", "1 gib"),
        ("page_size", "0"),
        ("page_size", "8k"),
        ("mpool", "hugepage"),
        ("mpool", "other"),
        ("unknown", "1"),
    ]);
    for_all(5000, vec((known, [Typing::any(), Typing::any()]), 0..6), |hints| {
        let last = |wanted| {
            let hint = hints.iter().rfind(|((key, _), _)| *key == wanted);
            hint.map(|((key, value), _)| format!("{key}={value}")).unwrap_or_default()
        };
        let clean = [last("mpool"), last("page_size")].join(",");
        let messy =
            hints.iter().map(|((key, value), how)| how[0].of(key) + "=" + &how[1].of(value));
        let messy = messy.collect::<Vec<_>>().join(",");
        let outcome = |hints| query(hints).map_err(|error| error.kind());
        assert_eq!(outcome(&messy), outcome(&clean), "{messy:?}");
    });
}

#[test]
fn junk_gives_an_available_size_or_an_error_that_is_safe_to_print() {
    let pieces =
        &["page_size", "mpool", "=", "=", ",", "0", "0x", "2", "M", "é", "\x1b", "\n", "\0"];
    let junk = vec(select(pieces), 0..8).prop_map(|pieces| pieces.concat());
    for_all(20_000, junk, |hints| match query(&hints) {
        Ok((size, _)) => assert_eq!(size, 2 * MIB),
        Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    });
}
