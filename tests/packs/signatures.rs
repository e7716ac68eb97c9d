//! Against OpenSSH's own signing and verifying.

use crate::fixtures::{GUARD, add_guests, pack, repo, under_org, uses, write_pack};
use crate::shell;
use crate::support::Scratch;

pub fn make_key(scratch: &Scratch, name: &str, kind: &str) {
    shell(scratch, &format!("ssh-keygen -q -N '' -C test -f {name} -t {kind}"));
}

pub fn trusting(scratch: &Scratch, key: &str) -> String {
    format!("trusted_keys = ['{}']\n", scratch.read(&format!("{key}.pub")).trim())
}

#[test]
fn signatures_pass_both_ways_with_ssh_keygen() {
    for kind in ["ed25519", "ecdsa -b 256", "ecdsa -b 384", "rsa -b 2048"] {
        let scratch = Scratch::new();
        write_pack(&scratch, "acme", "1", GUARD);
        make_key(&scratch, "key", kind);
        pack(&scratch, "build acme -o p.tar").exits(0);
        pack(&scratch, "sign p.tar --key key").exits(0);
        shell(
            &scratch,
            "echo team $(cat key.pub) >allowed; ssh-keygen -Y verify -f allowed -I team -n diffwarden-pack -s p.tar.sig <p.tar",
        );
        let fingerprint = shell(&scratch, "ssh-keygen -lf key.pub | cut -d' ' -f2");
        for hash in ["sha256", "sha512"] {
            shell(
                &scratch,
                &format!("ssh-keygen -Y sign -f key -n diffwarden-pack -O hashalg={hash} <p.tar >p.tar.sig"),
            );
            pack(&scratch, "verify p.tar --key key.pub").exits(0).says(fingerprint.trim());
        }
        shell(&scratch, "sed -i s/thing/other/ p.tar");
        pack(&scratch, "verify p.tar --key key.pub").exits(2).says("altered after it was signed");
    }
}

#[test]
fn with_trusted_keys_a_bad_pack_is_refused_before_anything_is_compiled() {
    let mut scratch = repo("");
    write_pack(&scratch, "acme", "1", "components = ['g.wasm']\n[policies.rogue]\ngrants = []\nsettings.do = 'idle'");
    add_guests(&mut scratch, "acme/g.wasm");
    make_key(&scratch, "key", "ed25519");
    make_key(&scratch, "stranger", "ed25519");
    pack(&scratch, "build acme -o good.tar").exits(0);
    // From here on, the cache is this test's own.
    scratch.variables.clear();
    let sign = "ssh-keygen -Y sign -f key -n diffwarden-pack p.tar";
    for (name, deed, cause) in [
        ("acme", String::new(), "the pack is not signed"),
        ("acme", sign.replace("-f key", "-f stranger"), "which is not a trusted key"),
        ("acme", sign.replace("diffwarden-pack", "git"), "another namespace"),
        ("acme", format!("{sign}; sed -i s/idle/fail/ p.tar"), "altered after it was signed"),
        ("acme", format!("{sign}; sed -i 3d p.tar.sig"), "not an SSH signature"),
        ("base", format!("{sign}; sed -i s/acme/base/ p.tar"), "altered after it was signed"),
        ("base", sign.to_owned(), "it is the pack acme, not base"),
    ] {
        shell(&scratch, &format!("cp good.tar p.tar; rm -f p.tar.sig; {deed}"));
        scratch.write("diffwarden.toml", trusting(&scratch, "key") + &uses(name, "p.tar"));
        scratch.check(&["resize.json"]).exits(2).says(cause);
        assert!(!scratch.path(".cache/diffwarden/compiled").exists());
    }
    scratch.write("diffwarden.toml", trusting(&scratch, "key") + &uses("acme", "p.tar"));
    scratch.check(&["resize.json"]).exits(0);
    assert!(scratch.path(".cache/diffwarden/compiled").exists());
}

#[test]
fn a_repository_cannot_add_trusted_keys_or_drop_the_orgs() {
    let scratch = under_org("", &uses("own", "own"));
    make_key(&scratch, "org-key", "ed25519");
    make_key(&scratch, "own-key", "ed25519");
    scratch.write("org/org.toml", trusting(&scratch, "org-key"));
    write_pack(&scratch, "own", "1", GUARD);
    pack(&scratch, "sign own --key own-key").exits(0);
    scratch.check(&["destroy.json"]).exits(2).says("not a trusted key");
    scratch.write("diffwarden.toml", trusting(&scratch, "own-key") + &uses("own", "own"));
    scratch.check(&["destroy.json"]).exits(2).says("a repository cannot add trusted keys");
    scratch.write("diffwarden.toml", format!("trusted_keys = []\n{}", uses("own", "own")));
    scratch.check(&["destroy.json"]).exits(2).says("not a trusted key");
    pack(&scratch, "sign own --key org-key").exits(0);
    scratch.check(&["destroy.json"]).exits(1);
}

#[test]
fn wrong_keys_are_named_and_never_shown() {
    let scratch = repo("");
    write_pack(&scratch, "acme", "1", GUARD);
    make_key(&scratch, "key", "ed25519");
    make_key(&scratch, "short", "rsa -b 1024");
    pack(&scratch, "verify acme").exits(2).says("no key to trust");
    pack(&scratch, "verify acme --key key").exits(2).says("not an SSH public key").never_says("PRIVATE");
    pack(&scratch, "sign acme --key gone").exits(2).says("gone: ssh-keygen could not sign");
    pack(&scratch, "sign acme --key short").exits(2).says("shorter than 2048 bits");
    assert!(!scratch.path("acme/pack.sig").exists());
}
