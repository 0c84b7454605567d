//! Seeded programs, which must give the same file with direct writes, with write-behind, and in a
//! plain vector.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use mapmoor::sharedfp::{SharedFile, Whence};

use crate::Job;
use crate::common::{self, Child};

const RANKS: u32 = 3;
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

/// Runs a seed's program in the model, and in `file` as `rank` if given. Gives the model's file.
fn run(seed: u64, file: Option<(&SharedFile, u32)>, path: &str) -> Vec<u8> {
    let (mut random, mut model) =
        (fastrand::Rng::with_seed(seed), Model { bytes: OLD.to_vec(), pointer: 0 });
    let all = |call: &dyn Fn(&SharedFile, u32)| file.inspect(|&(file, rank)| call(file, rank));
    let record = |random: &mut fastrand::Rng| {
        let longest = random.choice([1, 20, 100, 5000, 5000, 140_000]).unwrap();
        let mut data = vec![0; random.usize(0..longest)];
        random.fill(&mut data);
        data
    };
    for _ in 0..150 {
        let (actor, records) =
            (random.u32(0..RANKS), [(); RANKS as usize].map(|()| record(&mut random)));
        let one = |call: &dyn Fn(&SharedFile)| {
            file.filter(|&(_, rank)| rank == actor).inspect(|(file, _)| call(file))
        };
        let read = |len, call: &dyn Fn(&mut [u8]) -> usize| {
            let mut buffer = vec![0; len];
            let count = call(&mut buffer);
            buffer[..count].to_vec()
        };
        match random.u8(0..12) {
            0..5 => {
                let records: Vec<_> =
                    (0..random.usize(1..20)).map(|_| record(&mut random)).collect();
                records.iter().for_each(|record| model.write(record));
                one(&|file| records.iter().for_each(|record| file.write(record).unwrap()));
            }
            5..7 => {
                records.iter().for_each(|record| model.write(record));
                all(&|file, rank| file.write_ordered(&records[rank as usize]).unwrap());
            }
            7 => {
                let expected = model.read(records[0].len());
                one(&|file| {
                    assert!(read(records[0].len(), &|into| file.read(into).unwrap()) == expected)
                });
            }
            8 => {
                let expected = records.each_ref().map(|record| model.read(record.len()));
                all(&|file, rank| {
                    let got = read(records[rank as usize].len(), &|into| {
                        file.read_ordered(into).unwrap()
                    });
                    assert!(got == expected[rank as usize]);
                });
            }
            9 => {
                // A range that is taken and then written past the ring, or never.
                let data = &records[0][..random.usize(..=records[0].len())];
                model.write(data);
                model.pointer += records[0].len() - data.len();
                one(&|file| {
                    let mut other = File::options().write(true).open(path).unwrap();
                    other
                        .seek(SeekFrom::Start(file.advance(records[0].len() as u64).unwrap()))
                        .unwrap();
                    other.write_all(data).unwrap();
                });
            }
            _ => {
                let places = [
                    (Whence::Start, 0),
                    (Whence::Current, model.pointer),
                    (Whence::End, model.bytes.len()),
                ];
                let (whence, base) = random.choice(places).unwrap();
                model.pointer = (base + 1000).saturating_sub(random.usize(0..20_000));
                all(&|file, _| file.seek(model.pointer as i64 - base as i64, whence).unwrap());
            }
        }
        // A barrier that does not flush.
        all(&|file, _| assert_eq!(file.advance_ordered(0).unwrap(), model.pointer as u64));
    }
    model.bytes
}

#[test]
fn random_programs_give_the_same_bytes_direct_and_behind() {
    let role = Job::role("rank", |file, rank, seed| {
        run(seed, Some((&file, rank)), &common::listen().unwrap());
        file.close().unwrap();
    });
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..common::fewer_if_emulated(3, 1) {
        let expected = run(seed, None, "");
        for write_behind in [false, true] {
            let job = Job::new(&folder, RANKS, write_behind);
            fs::write(&job.path, OLD.as_slice()).unwrap();
            let mut ranks: Vec<_> = (0..RANKS).map(|rank| job.spawn(&role, rank, seed)).collect();
            ranks.iter_mut().for_each(|rank| rank.tell(job.path.display()));
            ranks.into_iter().for_each(Child::finish);
            assert!(job.contents() == expected, "seed {seed}, write-behind {write_behind}");
        }
    }
}
