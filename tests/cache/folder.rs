//! The folder: where it is, who may use it, its size, and a disk that is full.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::Path;

use mapmoor::cache;

use crate::common::{can_be_another_user, isolated, shell};
use crate::{Home, MIB, assert_says, outcome};

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn it_is_made_private_wherever_the_user_wants_it() {
    let home = Home::new();
    let model = home.model("model", 99);
    assert!(home.kept().is_empty() && !home.at(".cache").exists());
    let careless = ["sh", "-c", "umask 0 && exec \"$@\"", "sh"];
    assert_eq!(outcome(home.command(&careless, &model, "copy")), "made");
    let modes = [&home.folder(), &home.files()[0], &home.files()[1]].map(|path| mode(path));
    assert_eq!(modes, [0o700, 0o400, 0o600]);

    for (name, value, folder) in
        [("XDG_CACHE_HOME", "xdg", "xdg/mapmoor"), ("MAPMOOR_CACHE_DIR", "A b/C/", "A b/C")]
    {
        assert_eq!(home.run_with(&model, &[(name, home.at(value).to_str().unwrap())]), "made");
        assert_eq!(cache::list(Some(&home.at(folder))).unwrap().len(), 1);
    }
}

#[test]
fn a_missing_home_is_not_made() {
    let home = Home::new();
    let (model, missing) = (home.model("model", 99), home.at("missing"));
    assert_says(home.run_with(&model, &[("HOME", "")]), "HOME is not set");
    assert_says(home.run_with(&model, &[("HOME", missing.to_str().unwrap())]), "not in a home");
    assert!(!missing.exists());
    let file = model.to_str().unwrap();
    assert_says(home.run_with(&model, &[("MAPMOOR_CACHE_DIR", file)]), "is not a folder");
}

#[test]
fn links_and_what_others_can_write_are_not_trusted() {
    let home = Home::new();
    let model = home.model("model", 99);
    home.run(&model);
    symlink(home.folder(), home.at("link")).unwrap();
    for name in ["link", "link/"] {
        let settings = [("MAPMOOR_CACHE_DIR", &*home.at(name).display().to_string())];
        assert_says(home.run_with(&model, &settings), "is a symbolic link");
    }

    let note = home.files().remove(1);
    fs::rename(&note, home.at("note")).unwrap();
    symlink(home.at("note"), &note).unwrap();
    assert_eq!(home.run(&model), "made");
    assert!(home.at("note").exists() && !note.is_symlink());

    fs::set_permissions(&note, Permissions::from_mode(0o666)).unwrap();
    assert_eq!(home.run(&model), "made");
    fs::set_permissions(home.folder(), Permissions::from_mode(0o770)).unwrap();
    assert_says(home.run(&model), "other users can write");
}

#[test]
fn what_another_user_owns_is_never_used() {
    let home = Home::new();
    if !can_be_another_user() {
        return;
    }
    let model = home.model("model", 99);
    let give_away = |path: &Path| chown(path, Some(4242), None).unwrap();
    for which in 0..2 {
        home.run(&model);
        give_away(&home.files()[which]);
        assert_eq!(home.run(&model), "made");
    }
    give_away(&home.folder());
    assert_says(home.run(&model), "belongs to user 4242");
    fs::remove_dir_all(home.at(".cache")).unwrap();
    give_away(&home.at(""));
    assert_says(home.run(&model), "not in a home");
    assert!(!home.at(".cache").exists());
}

#[test]
fn the_oldest_use_goes_first_and_its_user_is_unharmed() {
    let home = Home::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| home.model(name, MIB));
    let run = |model| home.run_with(model, &[("MAPMOOR_CACHE_LIMIT", " 2500 KiB ")]);
    assert_eq!([run(&a), run(&b)], ["made", "made"]);
    let mut user = home.spawn(&b);
    assert_eq!([user.hear(), run(&a), run(&c)], ["found", "found", "made"]);
    assert_eq!(home.kept(), ["c", "a"]);
    assert_eq!(home.files().len(), 4);
    user.finish();

    let large = home.model("large", 3 * MIB);
    assert_says(run(&large), "MAPMOOR_CACHE_LIMIT is");
    assert_says(home.run_with(&large, &[("MAPMOOR_CACHE_LIMIT", "2.5mb")]), "(2621440 bytes)");
    assert_eq!(home.kept(), ["c", "a"]);
    assert_eq!(home.run_with(&large, &[("MAPMOOR_CACHE_LIMIT", "0")]), "made");
    assert_says(home.run_with(&a, &[("MAPMOOR_CACHE_LIMIT", "much")]), "bad MAPMOOR_CACHE_LIMIT");
}

#[test]
fn clearing_removes_only_what_is_ours() {
    let home = Home::new();
    let model = home.model("model", 99);
    home.run(&model);
    let (key, at) = ("0".repeat(32), |name: &str| home.folder().join(name));
    let theirs =
        [at(&format!("{key}.data")), at(&format!("{key}.mapmoor-note")), at("a.mapmoor-data")];
    fs::write(&theirs[0], "").unwrap();
    fs::create_dir(&theirs[1]).unwrap();
    fs::write(&theirs[2], "").unwrap();
    symlink(&model, at(&format!("{key}.mapmoor-data"))).unwrap();
    fs::write(at("unfinished.mapmoor-note"), "").unwrap();
    assert_eq!(cache::clear(Some(&home.folder())).unwrap().len(), 1);
    assert_eq!(home.files(), theirs);
    assert!(model.exists());
}

#[test]
fn a_disk_that_is_full_or_fills_meanwhile_keeps_nothing_half_made() {
    let home = Home::new();
    isolated(|| {
        let (model, folder) = (home.model("model", MIB), home.folder());
        shell(&format!(
            "mkdir -p {folder:?} && mount -t tmpfs -o size=2m,mode=700 none {folder:?}"
        ));
        let fill = || fs::write(folder.join("filler"), vec![1; 3 * MIB / 2]).unwrap();
        fill();
        assert_says(home.run(&model), "has 512 KiB free");

        // The writer finds room, and then waits for this lock while the room goes.
        fs::remove_file(folder.join("filler")).unwrap();
        let lock = fs::File::open(&folder).unwrap();
        let lock = nix::fcntl::Flock::lock(lock, nix::fcntl::FlockArg::LockExclusive).unwrap();
        let mut start = home.spawn(&model);
        assert_eq!(start.hear(), "made");
        fill();
        drop(lock);
        start.finish();
        assert_eq!(home.files(), [folder.join("filler")]);

        fs::remove_file(folder.join("filler")).unwrap();
        assert_eq!(home.run(&model), "made");
        shell(&format!("mount -o remount,ro {folder:?}"));
        assert_eq!(home.run(&model), "found");
        assert_says(outcome(home.command(&[], &model, "another")), "Read-only");
        shell(&format!("umount {folder:?}"));
    });
}

#[test]
fn a_limit_on_file_size_raises_no_signal() {
    let home = Home::new();
    let model = home.model("model", MIB);
    let limited = || outcome(home.command(&["prlimit", "--fsize=65536"], &model, "copy"));
    assert_says(limited(), "ulimit -f");
    assert_eq!([home.run(&model), limited()], ["made", "found"]);
}
