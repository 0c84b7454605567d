//! The engine's rules, on a fake MPI that needs no launcher.
#![cfg(target_os = "linux")]

mod fake;

use std::fs;
use std::sync::atomic::Ordering::Relaxed;

use fake::{Bytes, FakeHost, Rank, job, job_apart};
use mapmoor_mpi_io::Direction::{Read, Write};
use mapmoor_mpi_io::*;

fn failure<T>(class: Class) -> Outcome<T> {
    Err(class.into())
}

/// What a front end does for a write at an offset.
fn write_at(file: &File, host: &FakeHost, call: Call, offset: usize, bytes: &[u8]) {
    let data = Bytes::from(bytes.to_vec());
    let written = file.write(host, call, Place::At(offset as i64), &data).unwrap_or_else(|| {
        file.flush().and_then(|()| host.transfer(Write, offset as u64, Payload::Data(&data)))
    });
    assert_eq!(written, Ok(bytes.len() as u64));
}

fn write_shared(file: &File, host: &FakeHost, is_ordered: bool, bytes: &[u8]) {
    let data = Bytes::from(bytes.to_vec());
    let held = file.hold_shared(is_ordered, &data);
    let written = held.unwrap_or_else(|| file.transfer(host, Write, is_ordered, &data));
    assert_eq!(written, Ok(bytes.len() as u64));
}

/// Every rank imitates every write. Only barriers order them.
fn random_program(rank: &Rank, ranks: u32, path: &std::path::Path, mode: Mode, seed: u64) {
    let (file, host) = rank.open(path, mode).unwrap();
    let (mut random, mut model, mut pointer) = (fastrand::Rng::with_seed(seed), Vec::new(), 0);
    for _ in 0..300 {
        let (kind, one, mut offset) =
            (random.u32(..9), random.u32(..ranks), random.usize(..20_000));
        let is_collective = matches!(kind, 0..=2);
        for who in (0..ranks).filter(|&who| is_collective || who == one) {
            let len = [random.usize(..40), random.usize(..40), random.usize(..3000), 70_000]
                [random.usize(..31) / 10];
            let bytes: Vec<_> =
                (0..len).map(|index| (index + offset + who as usize) as u8 | 1).collect();
            let at = if matches!(kind, 0 | 3) { &mut pointer } else { &mut offset };
            if kind < 8 && len > 0 {
                model.resize(model.len().max(*at + len), 0);
                model[*at..][..len].copy_from_slice(&bytes);
            }
            match kind {
                _ if who != rank.number => {}
                0 | 3 => write_shared(&file, &host, kind == 0, &bytes),
                1 => write_at(&file, &host, Call::Collective, *at, &bytes),
                2 => write_at(&file, &host, Call::NonblockingCollective, *at, &bytes),
                8 => {
                    assert_eq!(file.position(), Ok(pointer as u64));
                    assert!(fs::read(path).unwrap() == model, "seed {seed}");
                    continue;
                }
                _ => write_at(&file, &host, Call::Independent, *at, &bytes),
            }
            *(if matches!(kind, 0 | 3) { &mut pointer } else { &mut offset }) += len;
        }
        rank.comm.barrier();
    }
    assert_eq!(file.close(), Ok(()));
    rank.comm.barrier();
    assert!(fs::read(path).unwrap() == model, "seed {seed}");
}

#[test]
fn random_programs_give_the_same_file_in_every_mode() {
    for seed in 0..24 {
        let (ranks, mode) = (1 + seed % 4, [Mode::Off, Mode::On, Mode::All][seed as usize % 3]);
        job(ranks, |rank, path| random_program(rank, ranks, path, mode, seed.into()));
    }
}

#[test]
fn a_later_collective_write_wins_with_no_barrier() {
    job(3, |rank, path| {
        let (file, host) = rank.open(path, Mode::All).unwrap();
        for round in 0..20_000u32 {
            // Each round overwrites half of the last, from another rank.
            let bytes = if round % 3 == rank.number { &[round as u8; 2][..] } else { &[] };
            write_at(&file, &host, Call::Collective, round as usize, bytes);
        }
        file.close().unwrap();
        let bytes = fs::read(path).unwrap();
        assert!((0..20_000).all(|at| bytes[at] == at as u8));
    });
}

#[test]
fn ordered_ranges_go_in_rank_order_for_any_number_of_nodes() {
    for ranks in [2, 3, 5, 8, 13] {
        job_apart(ranks, |rank, path| {
            let (file, host) = rank.open(path, Mode::Off).unwrap();
            assert_eq!(file.service().holder, Holder::LockFile);
            file.seek(&host, 2, Some(Whence::Start)).unwrap();
            write_shared(&file, &host, true, &vec![rank.number as u8; rank.number as usize]);
            file.close().unwrap();
            let all = (0..ranks as u8).flat_map(|rank| vec![rank; rank.into()]);
            assert_eq!(fs::read(path).unwrap()[2..], all.collect::<Vec<_>>());
        });
    }
}

#[test]
fn files_of_the_same_ranks_share_one_communicator_or_none() {
    let count_duplicates = |each: u32| {
        move |rank: &Rank, path: &std::path::Path| {
            let files: Vec<_> = (0..10).map(|_| rank.open(path, Mode::Off).unwrap()).collect();
            rank.comm.barrier();
            assert_eq!(rank.comm.network.duplicates.load(Relaxed), 2 * each);
            files.iter().for_each(|(file, _)| file.close().unwrap());
            rank.comm.barrier();
            drop(files);
            rank.process.release();
            rank.comm.barrier();
            assert_eq!(rank.comm.network.duplicates.load(Relaxed), 0);
        }
    };
    job(2, count_duplicates(0));
    job_apart(2, count_duplicates(1));
}

#[test]
fn a_view_across_nodes_costs_no_message_and_no_file() {
    job_apart(2, |rank, path| {
        let (file, host) = rank.open(path, Mode::Off).unwrap();
        rank.comm.barrier();
        let before = rank.comm.network.sent.load(Relaxed);
        file.set_view(&host, Intent::Plain, || Ok(View::BYTES)).unwrap();
        rank.comm.barrier();
        assert_eq!(rank.comm.network.sent.load(Relaxed), before);
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    });
}

#[test]
fn mistakes_fail_alike_on_one_node_and_on_several() {
    let mistakes = |rank: &Rank, path: &std::path::Path| {
        let differing = rank.open(path, if rank.number == 0 { Mode::All } else { Mode::On });
        assert_eq!(differing.err(), Some(Refusal::Failed(Class::NotSame.into())));
        let missing = path.join(if rank.number == 0 { "" } else { "in/no/folder" });
        assert!(rank.open(missing.parent().unwrap(), Mode::Off).is_err());

        let (file, host) = rank.open(path, Mode::Off).unwrap();
        assert_eq!(
            file.seek(&host, rank.number.into(), Some(Whence::Start)),
            failure(Class::NotSame)
        );
        assert_eq!(file.seek(&host, -1, Some(Whence::End)), failure(Class::Arg));
        assert_eq!(file.seek(&host, 0, None), failure(Class::Arg));

        let data = Bytes::from(vec![0; 3]);
        assert_eq!(file.end(Read), failure(Class::Split));
        file.begin(&host, Read, &data).unwrap();
        assert_eq!(file.begin(&host, Read, &data), failure(Class::Split));
        assert_eq!(file.end(Write), failure(Class::Split));
        assert_eq!(file.end(Read), Ok(0));

        file.set_view(&host, Intent::Plain, || Ok(View { etype_size: 2, ..View::BYTES })).unwrap();
        assert_eq!(file.transfer(&host, Write, true, &data), failure(Class::Type));
        file.close().unwrap();
    };
    job(2, mistakes);
    job_apart(2, mistakes);
}

#[test]
fn writes_go_direct_while_each_is_flushed_at_once() {
    job(1, |rank, path| {
        let (file, host) = rank.open(path, Mode::All).unwrap();
        let is_held = |offset: i64, flushes| {
            let written = file.write(&host, Call::Independent, Place::At(offset), &vec![1].into());
            assert_eq!(written, Some(Ok(1)));
            let is_held = std::fs::metadata(path).unwrap().len() <= offset as u64;
            if flushes {
                file.flush().unwrap();
            }
            is_held
        };
        assert!((0..1000).filter(|&offset| is_held(offset, true)).count() < 100);
        assert!((1000..100_000).filter(|&offset| is_held(offset, false)).count() > 60_000);
    });
}
