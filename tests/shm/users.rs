//! Users in user namespaces, where different ones can look alike.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use mapmoor::ErrorKind::*;
use mapmoor::shm;

use crate::common::{self, Child, Role, isolated};
use crate::rank::{self, Plan};

/// What runs a program as `user`, in a namespace that maps no user, or only that one as root.
fn as_user(user: &'static str, is_mapped: bool) -> Vec<&'static str> {
    let mut words = vec!["setpriv", "--reuid", user, "--regid", user, "--clear-groups"];
    words.extend(["unshare", if is_mapped { "--map-root-user" } else { "--user" }]);
    words
}

fn start(plan: &Plan, role: &Role, user: &'static str, rank: u32) -> Child {
    rank::started(plan.command(role, &as_user(user, false), rank))
}

/// Runs `body` in private namespaces, in which other users can run this program.
fn with_users(body: impl FnOnce()) {
    if common::is_emulated() {
        return common::skip("an emulator stands between the library and the kernel");
    } else if !common::can_be_another_user() {
        return;
    }
    isolated(|| {
        // It may lie in a folder that only root can enter.
        let program = std::env::current_exe().unwrap();
        let top = program.ancestors().filter(|it| !is_open(it)).last();
        if let Some(top) = top {
            let bytes = fs::read(&program).unwrap();
            common::shell(&format!("mount -t tmpfs tmpfs '{}'", top.display()));
            fs::create_dir_all(program.parent().unwrap()).unwrap();
            fs::write(&program, bytes).unwrap();
            fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        }
        body();
    });
}

fn is_open(path: &std::path::Path) -> bool {
    fs::metadata(path).unwrap().permissions().mode() & 0o001 != 0
}

#[test]
fn users_that_look_alike_are_not_let_into_one_group_but_one_user_s_ranks_are() {
    let role = rank::role();
    with_users(|| {
        for backend in ["anonymous", "posix"] {
            let plan = Plan::new(backend, 2);
            let mut first = start(&plan, &role, "1001", 0);
            first.await_arrival(&plan.name, 0, 0);
            start(&plan, &role, "1002", 1).expect_failure(Denied, &[]);
            let mut second = start(&plan, &role, "1001", 1);
            assert_eq!([first.hear(), second.hear()], ["ok"; 2]);
        }
    });
}

#[test]
fn a_segment_that_is_open_to_all_is_not_taken_for_one_s_own() {
    let role = rank::role();
    with_users(|| {
        let plan = Plan::new("posix+plain", 2);
        let mut lure = start(&Plan { mode: 0o666, ..plan.clone() }, &role, "1001", 0);
        assert_eq!(lure.hear(), "ok");
        start(&plan, &role, "1002", 1).expect_failure(Denied, &["0666"]);
    });
}

#[test]
fn the_scope_tells_users_that_look_alike_apart() {
    let role = common::role("asker", |_| common::report(shm::scope()));
    with_users(|| {
        let scope = |user, is_mapped| {
            let mut asker = Child::start(role.command(&as_user(user, is_mapped), &[]));
            (asker.hear().parse::<u64>().unwrap(), asker)
        };
        assert_ne!(scope("1001", true).0, scope("1002", true).0);
        assert_eq!(scope("1001", true).0, scope("1001", true).0);
        // Only while a namespace lasts does no other have its number.
        let first = scope("1001", false);
        assert_ne!(first.0, scope("1002", false).0);
    });
}
