use crate::fixtures::{GUARD, pack, repo, uses, write_pack};
use crate::shell;
use crate::signatures::{make_key, trusting};
use crate::support::Scratch;

fn commit(remote: &Scratch) {
    shell(
        remote,
        "git init -q; git add acme; git -c user.name=t -c user.email=t@example.com commit -qm pack; git tag -f v1",
    );
}

fn source(remote: &Scratch, rest: &str) -> String {
    format!("git::file://{}/{rest}", remote.path("").display())
}

#[test]
fn a_signed_pack_comes_from_git_and_stays_at_its_commit() {
    let remote = Scratch::new();
    write_pack(&remote, "acme", "1", GUARD);
    make_key(&remote, "key", "ed25519");
    pack(&remote, "sign acme --key key").exits(0);
    commit(&remote);
    let user = repo(&(trusting(&remote, "key") + &uses("acme", &source(&remote, "acme?ref=v1"))));
    pack(&user, "lock").exits(0);
    assert!(user.read("diffwarden.lock").contains(shell(&remote, "git rev-parse HEAD").trim()));

    write_pack(&remote, "acme", "2", "");
    commit(&remote);
    shell(&user, "rm -r .cache");
    user.check(&["destroy.json", "--locked"]).exits(1);
    pack(&user, "lock --update").exits(2).says("altered after it was signed");
    drop(remote);
    user.check(&["destroy.json", "--locked"]).exits(1);
}

#[test]
fn a_pack_from_git_reads_nothing_outside_its_checkout() {
    let (remote, user) = (Scratch::new(), repo(""));
    write_pack(&user, "private", "1", GUARD);
    let pull = |rest: &str| pack(&user, &format!("pull {}", source(&remote, rest))).exits(2);
    write_pack(&remote, "acme", "1", &uses("private", user.path("private").to_str().unwrap()));
    commit(&remote);
    pull("acme").says("outside the pack's folder");
    pull("../private").says("outside the pack's folder");
    pull("acme?ref=gone").says("git fetch failed");
    pull("acme?ref=--help").says("malformed");
    pull("absent").says("absent: cannot read it");
    shell(&remote, &format!("ln -sf {} acme/pack.toml", user.path("private/pack.toml").display()));
    commit(&remote);
    pull("acme").says("acme/pack.toml:1");
}

#[test]
fn a_git_hooks_variables_do_not_turn_a_fetch_on_the_users_repository() {
    let (remote, mut user) = (Scratch::new(), repo(""));
    write_pack(&remote, "acme", "1", GUARD);
    commit(&remote);
    shell(&user, "git init -q");
    user.set("GIT_DIR", user.path(".git").display()).set("GIT_INDEX_FILE", "index");
    pack(&user, &format!("pull {}", source(&remote, "acme"))).exits(0);
    assert!(!user.path(".git/FETCH_HEAD").exists());
}
