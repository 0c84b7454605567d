//! Ranks of other users, and in other namespaces.

use std::os::unix::fs::PermissionsExt;

use mapmoor::ErrorKind::*;

use crate::common::{self, Child, Role, assert_fails, isolated};
use crate::rank::{self, Plan};

fn start_as_another_user(plan: &Plan, role: &Role, rank: u32) -> Child {
    let mut command = plan.command(role, &[], rank);
    command.env(common::USER, "12345");
    rank::started(command)
}

#[test]
fn another_user_is_not_admitted_unasked() {
    let role = rank::role();
    if !common::can_be_another_user() {
        return;
    }
    isolated(|| {
        for (backend, kind) in [("anonymous", Timeout), ("posix", Denied), ("system-v", Denied)] {
            let plan = Plan::new(backend, 2);
            let mut owner = plan.arrive(&role, 0);
            start_as_another_user(&Plan { timeout_ms: 100, ..plan.clone() }, &role, 1)
                .expect_failure(kind, &[]);
            let _segment = plan.get(1).unwrap();
            assert_eq!(owner.hear(), "ok");
        }
    });
}

#[test]
fn a_segment_that_another_user_laid_out_is_not_used() {
    let role = rank::role();
    if !common::can_be_another_user() {
        return;
    }
    isolated(|| {
        let open = Plan { mode: 0o666, ..Plan::new("posix", 2) };
        let mut other = start_as_another_user(&open, &role, 0);
        common::eventually(|| common::leftovers().len() == 2);
        assert_fails(Plan { mode: 0o600, ..open.clone() }.get(1), Denied, &["user 12345"]);
        assert_fails(Plan { mode: 0o660, ..open.clone() }.get(1), Denied, &["mode 0666"]);
        let _asked_for = open.get(1).unwrap();
        assert_eq!(other.hear(), "ok");

        let bait = Plan::new("posix+plain", 1);
        common::shell(&format!("cd /dev/shm && install -m 666 -o 12345 /dev/null .{}", bait.name));
        assert_fails(bait.get(0), Denied, &["user 12345"]);
    });
}

#[test]
fn an_owner_can_admit_another_user_but_not_to_its_own_memory() {
    let role = rank::role();
    if !common::can_be_another_user() {
        return;
    }
    isolated(|| {
        for backend in ["posix", "system-v"] {
            let plan = Plan { mode: 0o666, ..Plan::new(backend, 2) };
            let mut owner = plan.arrive(&role, 0);
            let mut guest = start_as_another_user(&plan, &role, 1);
            assert_eq!([owner.hear(), guest.hear()], ["ok"; 2]);
            guest.ask("store 0 5");
            assert_eq!(owner.ask("load 0"), "5");
            if common::is_emulated() {
                common::skip("the emulator has no peer access");
            } else {
                guest.tell(format!("peer-read 0 {}", owner.ask("secret")));
                guest.expect_failure(Denied, &["forbids peer access"]);
            }
        }
    });
}

#[test]
fn a_name_that_only_its_maker_can_remove_is_used_again_once_that_user_comes() {
    let role = rank::role();
    if !common::can_be_another_user() {
        return;
    }
    isolated(|| {
        let plan = Plan { mode: 0o666, ..Plan::new("posix", 2) };
        let (mut owner, mut guest) =
            (plan.arrive(&role, 0), start_as_another_user(&plan, &role, 1));
        assert_eq!([owner.hear(), guest.hear()], ["ok"; 2]);
        [owner, guest].into_iter().for_each(Child::finish);
        let hasty = Plan { timeout_ms: 50, ..plan.clone() };
        start_as_another_user(&hasty, &role, 1).expect_failure(Denied, &["user 0", "mapmoor gc"]);
        let mut guest = start_as_another_user(&plan, &role, 1);
        let _segment = plan.get(0).unwrap();
        assert_eq!(guest.hear(), "ok");
    });
}

#[test]
fn names_are_private_by_default() {
    isolated(|| {
        let _segment = Plan::new("posix", 1).get(0).unwrap();
        let modes = common::leftovers()
            .into_iter()
            .map(|path| std::fs::metadata(path).unwrap().permissions().mode());
        assert_eq!(modes.collect::<Vec<_>>(), [0o100600; 2]);
    });
}

#[test]
fn a_peer_in_another_pid_namespace_shares_the_segment_but_not_its_memory() {
    let role = rank::role();
    isolated(|| {
        for backend in ["anonymous", "posix+table", "system-v"] {
            let plan = Plan::new(backend, 2);
            let wrapper = ["unshare", "--pid", "--mount-proc", "--kill-child"];
            let (mut near, mut far) =
                (plan.start(&role, 0), rank::started(plan.command(&role, &wrapper, 1)));
            assert_eq!([near.hear(), far.hear()], ["ok"; 2]);
            far.ask("store 0 5");
            assert_eq!(near.ask("load 0"), "5");
            near.tell(format!("peer-read 1 {}", far.ask("secret")));
            near.expect_failure(Denied, &["PID namespace"]);
            // Not `far.kill()`, which would also end its input, and so let it leave in good order.
            common::shell(&format!("kill -9 {}", far.id()));
            near.tell("barrier");
            near.expect_failure(PeerGone, &["rank 1 died"]);
        }
    });
}

#[test]
fn the_scope_tells_network_namespaces_apart() {
    let role = common::role("scope", |_| common::say(mapmoor::shm::scope().unwrap()));
    isolated(|| {
        let own = mapmoor::shm::scope().unwrap().to_string();
        assert_eq!(role.spawn(&[]).hear(), own);
        assert_ne!(Child::start(role.command(&["unshare", "--net"], &[])).hear(), own);
    });
}
