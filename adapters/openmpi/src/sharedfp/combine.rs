//! An ordered write. Rank 0 gathers the sizes, moves the pointer, and gives each rank its position.
//!
//! Small records travel with their size, and rank 0 writes them together: their ranks would otherwise
//! all queue for the kernel's lock on the file at the same moment. If that fails, each rank writes its
//! own record after all, and so learns its own error.

use std::ffi::c_int;

use super::code::{Code, Outcome, check};
use super::direct;
use super::file::File;
use super::mirror::MPI_ERR_ARG;
use super::mpi::WriteBuffer;
use super::transfer::{Buffer, Transfer};

/// The longest record that travels.
const ROOM: u64 = 512;
/// In place of an offset or a position.
const NONE: u64 = u64::MAX;

/// The record's size; where the rank's view starts in the file, if the record is enclosed; the record.
type Message = [u64; HEAD + ROOM as usize / 8];
const HEAD: usize = 2;
/// The record's position, and whether it has been written.
type Receipt = [u64; 2];

/// Collective.
pub fn write(write: Transfer<WriteBuffer>, moved: &mut usize) -> Outcome {
    let (ranks, message) = (write.file.ranks(), pack(&write));
    let receipt = if ranks.own == 0 {
        lead(write.file, message)?
    } else {
        // Sending only what is filled makes this a good deal faster than the host's gather.
        ranks.send(0, &message[..HEAD + enclosed(&message).unwrap_or(0).div_ceil(8)])?;
        ranks.receive(0)?
    };
    match receipt {
        [NONE, _] => Err(Code(MPI_ERR_ARG)),
        [position, 0] => WriteBuffer::run(&write.at(position), moved),
        _ => {
            *moved = write.bytes as usize;
            Ok(())
        }
    }
}

/// The size of the record in a message, if there is one.
fn enclosed(&[bytes, view_start, ..]: &Message) -> Option<usize> {
    (view_start != NONE).then_some(bytes as usize)
}

fn pack(write: &Transfer<WriteBuffer>) -> Message {
    let &Transfer { file, buffer, count, datatype, bytes, .. } = write;
    let mut message = [0; size_of::<Message>() / 8];
    let view_start = direct::view_start(file).filter(|_| {
        let (into, comm) = (message[HEAD..].as_mut_ptr().cast(), file.fields().f_comm);
        // SAFETY: the transfer's data is valid, and fits. The host can reach it even in a GPU.
        let pack = || unsafe {
            (file.mpi.PMPI_Pack)(buffer, count, datatype, into, ROOM as c_int, &mut 0, comm)
        };
        bytes <= ROOM && check(pack()).is_ok()
    });
    (message[0], message[1]) = (bytes, view_start.unwrap_or(NONE));
    message
}

fn lead(file: File, own: Message) -> Outcome<Receipt> {
    let ranks = file.ranks();
    let mut messages = Vec::with_capacity(ranks.count as usize);
    for rank in 0..ranks.count {
        messages.push(if rank == 0 { own } else { ranks.receive(rank)? });
    }
    let receipts =
        place_records(file, &messages).unwrap_or_else(|_| vec![[NONE, 0]; messages.len()]);
    (1..ranks.count).try_for_each(|rank| ranks.send(rank, &receipts[rank as usize]))?;
    Ok(receipts[0])
}

fn place_records(file: File, messages: &[Message]) -> Outcome<Vec<Receipt>> {
    let total = messages.iter().map(|message| message[0]).fold(0, u64::saturating_add);
    let mut next = file.pointer()?.advance(total)?;
    let is_written = write_enclosed(file, messages, next).is_some();
    let receipt = |message: &Message| {
        next += message[0];
        [next - message[0], u64::from(is_written && enclosed(message).is_some())]
    };
    Ok(messages.iter().map(receipt).collect())
}

/// Makes one write of each run of records that touch.
fn write_enclosed(file: File, messages: &[Message], mut position: u64) -> Option<()> {
    let (mut start, mut run) = (0, Vec::with_capacity(size_of_val(messages)));
    let flush =
        |start, run: &[u8]| direct::put(file, start, run.as_ptr().cast(), run.len(), &mut 0);
    for message @ [bytes, view_start, record @ ..] in messages {
        if let Some(len) = enclosed(message) {
            let offset = view_start.checked_add(file.view().align(position))?;
            if offset.checked_sub(start) != Some(run.len() as u64) {
                flush(start, &run)?.ok()?;
                run.clear();
                start = offset;
            }
            run.extend(record.iter().flat_map(|word| word.to_ne_bytes()).take(len));
        }
        position += bytes;
    }
    flush(start, &run)?.ok()
}
