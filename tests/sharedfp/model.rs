//! Random programs, which must give the same file with direct writes, with write-behind, and in a
//! plain vector.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{Seek, SeekFrom, Write};

use mapmoor::sharedfp::{SharedFile, Whence};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::Job;
use crate::common::{self, Child};

const RANKS: usize = 3;
/// What the file holds before, so that a byte that is wrongly written shows.
static OLD: [u8; 3 << 20] = [0xaa; 3 << 20];

struct Model {
    bytes: Vec<u8>,
    pointer: usize,
}

impl Model {
    fn write(&mut self, data: &[u8]) {
        let end = self.pointer + data.len();
        if !data.is_empty() {
            self.bytes.resize(self.bytes.len().max(end), 0);
            self.bytes[self.pointer..end].copy_from_slice(data);
        }
        self.pointer = end;
    }

    fn read(&mut self, len: usize) -> Vec<u8> {
        self.pointer += len;
        self.bytes[(self.pointer - len).min(self.bytes.len())..self.pointer.min(self.bytes.len())]
            .to_vec()
    }
}

/// One step of a program. Each plain number is the length of a record.
#[derive(Clone, Debug)]
enum Step {
    Write {
        rank: usize,
        lens: Vec<usize>,
    },
    WriteOrdered([usize; RANKS]),
    Read {
        rank: usize,
        len: usize,
    },
    ReadOrdered([usize; RANKS]),
    /// Takes a range, and writes all but its end through another descriptor.
    Advance {
        rank: usize,
        written: usize,
        unwritten: usize,
    },
    Seek {
        whence: Whence,
        offset: i64,
    },
}

fn any_step() -> impl Strategy<Value = Step> {
    let len = || {
        prop_oneof![Just(0), 0..20usize, 0..100usize, 0..5000usize, 0..5000usize, 0..140_000usize]
    };
    let (rank, lens) = (|| 0..RANKS, || [(); RANKS].map(|()| len()));
    let whence = select(&[Whence::Start, Whence::Current, Whence::End]);
    prop_oneof![
        5 => (rank(), vec(len(), 1..20)).prop_map(|(rank, lens)| Step::Write { rank, lens }),
        2 => lens().prop_map(Step::WriteOrdered),
        1 => (rank(), len()).prop_map(|(rank, len)| Step::Read { rank, len }),
        1 => lens().prop_map(Step::ReadOrdered),
        1 => (rank(), len(), len())
            .prop_map(|(rank, written, unwritten)| Step::Advance { rank, written, unwritten }),
        2 => (whence, -19_000..1000i64).prop_map(|(whence, offset)| Step::Seek { whence, offset }),
    ]
}

/// The bytes of the record with this number.
fn record(number: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(number as u64).fill(&mut bytes);
    bytes
}

fn digest(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    format!("{} bytes with the hash {}", bytes.len(), hasher.finish())
}

/// In a rank, makes the call that a line names, and gives the answer.
fn obey(file: &SharedFile, path: &str, line: &str) -> mapmoor::Result<String> {
    let words: Vec<_> = line.split(' ').collect();
    let number = |index: usize| words[index].parse::<usize>().unwrap();
    let seek = |whence| file.seek(words[2].parse().unwrap(), whence);
    match words[..] {
        ["write", ..] => file.write(&record(number(1), number(2)))?,
        ["write_ordered", ..] => file.write_ordered(&record(number(1), number(2)))?,
        [call @ ("read" | "read_ordered"), _] => {
            let into = &mut vec![0; number(1)];
            let count = if call == "read" { file.read(into) } else { file.read_ordered(into) }?;
            return Ok(digest(&into[..count]));
        }
        ["advance", ..] => {
            let mut other = File::options().write(true).open(path).unwrap();
            other.seek(SeekFrom::Start(file.advance(number(3) as u64)?)).unwrap();
            other.write_all(&record(number(1), number(2))).unwrap();
        }
        ["seek", "Start", _] => seek(Whence::Start)?,
        ["seek", "Current", _] => seek(Whence::Current)?,
        ["seek", "End", _] => seek(Whence::End)?,
        // A collective call that does not flush.
        ["position"] => return Ok(file.advance_ordered(0)?.to_string()),
        _ => panic!("{line}"),
    }
    Ok("ok".into())
}

/// What a rank is told to do, and what it must answer.
type Order = (usize, String, String);

impl Model {
    /// Takes a step, and gives the orders that make the ranks take it. `number` is its first record's.
    fn take(&mut self, step: &Step, number: usize) -> Vec<Order> {
        let mut write = |call, rank, index, len| {
            self.write(&record(number + index, len));
            (rank, format!("{call} {} {len}", number + index), "ok".to_owned())
        };
        match *step {
            Step::Write { rank, ref lens } => {
                lens.iter().enumerate().map(|(i, &len)| write("write", rank, i, len)).collect()
            }
            Step::WriteOrdered(lens) => {
                (0..RANKS).map(|rank| write("write_ordered", rank, rank, lens[rank])).collect()
            }
            Step::Advance { rank, written, unwritten } => {
                let (_, line, answer) = write("advance", rank, 0, written);
                self.pointer += unwritten;
                vec![(rank, format!("{line} {}", written + unwritten), answer)]
            }
            Step::Read { rank, len } => {
                vec![(rank, format!("read {len}"), digest(&self.read(len)))]
            }
            Step::ReadOrdered(lens) => {
                let read =
                    |(rank, len)| (rank, format!("read_ordered {len}"), digest(&self.read(len)));
                lens.into_iter().enumerate().map(read).collect()
            }
            Step::Seek { whence, offset } => {
                let base = match whence {
                    Whence::Start => 0,
                    Whence::Current => self.pointer as i64,
                    _ => self.bytes.len() as i64,
                };
                let offset = offset.max(-base);
                self.pointer = (base + offset) as usize;
                (0..RANKS)
                    .map(|rank| (rank, format!("seek {whence:?} {offset}"), "ok".into()))
                    .collect()
            }
        }
    }
}

fn give(ranks: &mut [Child], orders: &[Order]) {
    orders.iter().for_each(|(rank, line, _)| ranks[*rank].tell(line));
    for (rank, line, answer) in orders {
        assert_eq!(ranks[*rank].hear(), *answer, "rank {rank}: {line}");
    }
}

#[test]
fn random_programs_give_the_same_bytes_direct_and_behind() {
    let role = Job::role("rank", |file, _, _| {
        let path = common::listen().unwrap();
        while let Some(line) = common::listen().filter(|line| line != "close") {
            common::report(obey(&file, &path, &line));
        }
        file.close().unwrap();
    });
    common::for_all(6, vec(any_step(), 0..150), |program| {
        let mut model = Model { bytes: OLD.to_vec(), pointer: 0 };
        let mut rounds = Vec::new();
        for (index, step) in program.iter().enumerate() {
            rounds.push(model.take(step, index * 100));
            let position = |rank| (rank, "position".to_owned(), model.pointer.to_string());
            rounds.push((0..RANKS).map(position).collect());
        }
        let folder = tempfile::tempdir().unwrap();
        for write_behind in [false, true] {
            let job = Job::new(&folder, RANKS as u32, write_behind);
            fs::write(&job.path, OLD.as_slice()).unwrap();
            let mut ranks: Vec<_> = (0..job.ranks).map(|rank| job.spawn(&role, rank, 0)).collect();
            ranks.iter_mut().for_each(|rank| rank.tell(job.path.display()));
            rounds.iter().for_each(|orders| give(&mut ranks, orders));
            ranks.iter_mut().for_each(|rank| rank.tell("close"));
            ranks.into_iter().for_each(Child::finish);
            assert!(
                job.contents() == model.bytes,
                "the file differs; write-behind: {write_behind}"
            );
        }
    });
}
