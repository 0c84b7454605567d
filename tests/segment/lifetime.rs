//! Who finds a segment, and when it goes.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, ptr};

use mapmoor::ErrorKind::*;
use mapmoor::inventory::{self, Kind};
use mapmoor::queue::{self, Queue};
use mapmoor::segment::Segment;
use nix::fcntl::{Flock, FlockArg};

use crate::common::{self, Child, Role, assert_fails, isolated, leftovers, listen, say};
use crate::{attach, create, options, word};

/// Creates or joins the segment "job" when told to, adds one to its word, and keeps it.
fn member() -> Role {
    common::role("member", |_| {
        listen();
        let segment = create(Some("job"), 100).unwrap();
        word(&segment).fetch_add(1, Relaxed);
        say(segment.is_creator());
        listen();
    })
}

fn attacher() -> Role {
    common::role("attacher", |arguments| {
        let segment = attach(&arguments.get::<String>(0));
        common::report(segment.map(|segment| word(&segment).load(Relaxed)));
    })
}

#[test]
fn a_segment_outlives_its_creator_but_not_its_last_holder() {
    let (member, attacher) = (member(), attacher());
    isolated(|| {
        let mut creator = member.spawn(&[]);
        assert_eq!(creator.ask("go"), "true");
        let mut holder = member.spawn(&[]);
        assert_eq!(holder.ask("go"), "false");
        let (pid, token) = (creator.id(), attach("job").unwrap().token().to_owned());
        creator.kill();
        assert_eq!(attach(&token).unwrap().creator_pid(), pid);
        assert_eq!([&token, "job"].map(|text| attacher.spawn(&[&text]).hear()), ["2"; 2]);
        holder.kill();
        assert_eq!(leftovers(), [""; 0]);
        assert_fails(attach("job"), NotFound, &["\"job\"", "last holder"]);
        let next = create(Some("job"), 100).unwrap();
        assert_eq!((next.is_creator(), word(&next).load(Relaxed)), (true, 0));
        assert_fails(attach(&token), NotFound, &[&token]);
    });
}

#[test]
fn of_processes_that_race_for_a_name_one_creates() {
    let member = member();
    let race = || {
        let mut members: Vec<_> = (0..6).map(|_| member.spawn(&[])).collect();
        members.iter_mut().for_each(|member| member.tell("go"));
        assert_eq!(members.iter_mut().map(Child::hear).filter(|it| it == "true").count(), 1);
        assert_eq!(word(&attach("job").unwrap()).load(Relaxed), 6);
    };
    isolated(|| {
        (0..5).for_each(|_| race());
        // A stopped process may keep the table's lock, and so may any user.
        let namespace = fs::File::open("/proc/thread-self/ns/ipc").unwrap();
        let _kept = Flock::lock(namespace, FlockArg::LockExclusive).unwrap();
        (0..2).for_each(|_| race());
    });
}

#[test]
fn a_creator_that_stops_before_it_has_won_the_name_loses_it() {
    isolated(|| {
        let stopped = create(Some("job"), 100).unwrap();
        // SAFETY: this is the length of the name, in the trailer on the segment's second page.
        let name_len: &AtomicU32 = unsafe { stopped.data().add(4096 + 40).cast().as_ref() };
        assert_eq!(name_len.fetch_or(1 << 31, Relaxed), 3);
        assert_fails(attach("job"), NotFound, &[]);
        let next = create(Some("job"), 100).unwrap();
        assert_eq!((next.is_creator(), name_len.load(Relaxed)), (true, 0));
    });
}

#[test]
fn names_are_refused_where_the_table_is_hidden() {
    isolated(|| {
        common::shell("mount -t tmpfs tmpfs /proc/sysvipc");
        assert_fails(create(Some("job"), 100), Unsupported, &["/proc/sysvipc/shm", "token"]);
        assert_fails(attach("job"), Unsupported, &["/proc/sysvipc/shm", "token"]);
        common::shell("touch /proc/sysvipc/shm");
        assert_fails(create(Some("job"), 100), Unsupported, &["/proc/sysvipc/shm", "token"]);
        attach(create(None, 100).unwrap().token()).unwrap();
    });
}

#[test]
fn an_attach_can_wait_for_the_name() {
    let member = member();
    isolated(|| {
        let waiting = |timeout| Segment::attach(b"job", &options(|it| it.timeout = timeout));
        assert_fails(waiting(Duration::from_millis(5)), NotFound, &[]);
        let mut creator = member.spawn(&[]);
        creator.tell("go");
        assert_eq!(waiting(Duration::MAX).unwrap().size(), 100);
    });
}

#[test]
fn names_that_clash_and_bad_arguments_are_errors() {
    isolated(|| {
        let first = create(Some("a/\n\"b"), 100).unwrap();
        assert_fails(create(Some("a/\n\"b"), 101), Mismatch, &["100", "101", r#""a/\n\"b""#]);
        let _queue = Queue::create(Some(b"queue"), 100, &queue::Options::default()).unwrap();
        assert_fails(attach("queue"), Mismatch, &["it is a queue"]);
        assert_fails(create(Some("queue"), 100), Mismatch, &["it is a queue"]);
        assert_fails(create(None, 0), InvalidArgument, &["size is 0"]);
        assert_fails(create(None, u64::MAX), OutOfRange, &["can address"]);
        assert_fails(create(Some(""), 1), InvalidArgument, &["empty"]);
        assert_fails(create(Some(&"x".repeat(256)), 1), OutOfRange, &["255"]);
        assert_fails(create(Some(first.token()), 1), InvalidArgument, &["only a token"]);
        assert_fails(attach("mapmoor:junk"), InvalidArgument, &["not a token"]);
        let (id, _) = first.token().split_once('-').unwrap();
        assert_fails(attach(&format!("{id}-0")), NotFound, &[]);
        #[cfg(target_pointer_width = "64")]
        assert_fails(create(None, 1 << 50), NoSpace, &["1.0 PiB", "free"]);
        let longest = create(Some(&"x".repeat(255)), 1).unwrap();
        assert_eq!(attach(&"x".repeat(255)).unwrap().token(), longest.token());
    });
}

#[test]
fn hundreds_of_names_stay_apart_and_leak_nothing() {
    isolated(|| {
        drop(create(None, 1));
        let before = common::held();
        let names: Vec<_> = (0..300).map(|number| number.to_string()).collect();
        let segments: Vec<_> = names.iter().map(|name| create(Some(name), 1).unwrap()).collect();
        for (name, segment) in names.iter().zip(segments) {
            assert_eq!(attach(name).unwrap().token(), segment.token());
            segment.lock(Duration::ZERO).unwrap();
        }
        assert_eq!((common::held(), leftovers()), (before, vec![]));
    });
}

#[test]
fn memory_is_taken_at_once_unless_lazy_and_dev_shm_is_no_limit() {
    isolated(|| {
        common::shell("mount -o remount,size=4k /dev/shm");
        let resident =
            || leftovers()[0].split_whitespace().nth(14).unwrap().parse::<u64>().unwrap();
        let threads = || fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        let lazy = Segment::create(None, 16 << 20, &options(|it| it.lazy = true)).unwrap();
        assert!(resident() < 8 << 20);
        drop(lazy);
        let segment = create(None, 16 << 20).unwrap();
        if common::is_emulated() {
            common::skip("an emulator ignores the advice to take pages");
        } else {
            assert!(resident() >= 16 << 20);
        }
        // SAFETY: the segment is this long.
        unsafe { segment.data().write_bytes(0xff, 16 << 20) };
        assert_eq!((attach(segment.token()).unwrap().size(), threads()), (16 << 20, before));
    });
}

#[test]
fn another_user_is_kept_out_and_has_names_of_its_own() {
    let (member, attacher) = (member(), attacher());
    if !common::can_be_another_user() {
        return;
    }
    let as_stranger = |role: &Role, text: &str| {
        let mut command = role.command(&[], &[&text]);
        command.env(common::USER, "1001");
        Child::start(command)
    };
    isolated(|| {
        let ours = create(Some("job"), 100).unwrap();
        as_stranger(&attacher, ours.token()).expect_failure(Denied, &[]);
        as_stranger(&attacher, "job").expect_failure(NotFound, &[]);
        let mut stranger = as_stranger(&member, "");
        assert_eq!(stranger.ask("go"), "true");
        drop(ours);
        assert_fails(attach("job"), NotFound, &[]);
    });
}

#[test]
fn the_inventory_lists_them_and_removes_only_what_a_killed_creator_left() {
    let creator = common::role("creator", |arguments| {
        // SAFETY: the calls touch no memory. The segment stays attached until this process ends.
        unsafe {
            let id = libc::shmget(libc::IPC_PRIVATE, arguments.get(0), arguments.get(1));
            libc::shmat(id, ptr::null(), 0);
        }
        say("made");
        listen();
    });
    let start = |size: usize, mode: i32| {
        let mut child = creator.spawn(&[&size, &mode]);
        child.hear();
        child
    };
    let listed = || {
        let list = inventory::list().unwrap().into_iter();
        let ours = list.filter(|it| [Kind::Segment, Kind::Queue].contains(&it.kind));
        ours.map(|it| (it.kind, String::from_utf8(it.name).unwrap(), it.size, it.is_stale))
            .collect::<Vec<_>>()
    };
    isolated(|| {
        let _segment = create(Some("job"), 100).unwrap();
        let queue = Queue::create(None, 200, &queue::Options::default()).unwrap();
        let mut expected = vec![
            (Kind::Segment, "job".to_owned(), 100, false),
            (Kind::Queue, queue.token().to_owned(), 200, false),
        ];
        let unfinished = start(0x1801, 0o610);
        [start(0x1801, 0o600), start(0x1800, 0o610)].into_iter().for_each(Child::kill);
        assert_eq!((listed(), inventory::remove_stale().unwrap().len()), (expected.clone(), 0));
        unfinished.kill();
        expected.push((Kind::Segment, "id 2".into(), 0x1801, true));
        assert_eq!(listed(), expected);
        assert_eq!((inventory::remove_stale().unwrap().len(), leftovers().len()), (1, 4));

        start(0x1801, 0o610).kill();
        common::eventually(|| create(None, 1).map(drop).is_ok() && leftovers().len() == 4);
    });
}
