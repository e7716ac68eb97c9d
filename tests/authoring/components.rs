//! Loading, inspecting and listing components, sound and unsound.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{Scratch, repository};

fn exporting(name: &str, imports: &str) -> Vec<u8> {
    wat::parse_str(format!(r#"(component {imports} (instance $guest) (export "{name}" (instance $guest)))"#)).unwrap()
}

#[test]
fn a_file_that_is_no_policy_is_refused_by_its_cause() {
    let guests = fs::read(repository("tests/guests/guests.wasm")).unwrap();
    let newer_import = r#"(import "diffwarden:policy/host@1.7.0" (instance (export "teleport" (func))))"#;
    let scratch = Scratch::new();
    for (bytes, message) in [
        (Vec::new(), "it is not WebAssembly"),
        (b"print('hello')".to_vec(), "it is not WebAssembly"),
        (wat::parse_str("(module)").unwrap(), "a core WebAssembly module"),
        (exporting("other:thing/guest@1.0.0", ""), "not a diffwarden policy"),
        (exporting("diffwarden:policy/guest@2.0.0", ""), "version 2.0.0 of the policy contract"),
        (exporting("diffwarden:policy/guest@1.7.0", newer_import), "upgrade diffwarden"),
        (exporting("diffwarden:policy/guest@1.0.0", ""), "does not fit"),
        (guests[..guests.len() / 2].to_vec(), "it is damaged"),
    ] {
        scratch.write("bad.wasm", bytes);
        scratch.run(&["policy", "inspect", "bad.wasm"]).exits(2).says("bad.wasm").says(message);
    }
    fs::File::create(scratch.path("bad.wasm")).unwrap().set_len(65 << 20).unwrap();
    scratch.run(&["policy", "inspect", "bad.wasm"]).exits(2).says("larger than the limit of 64 MiB");
}

#[test]
fn a_damaged_cache_entry_is_rebuilt_in_silence() {
    use std::os::unix::fs::MetadataExt;
    let mut scratch = Scratch::new();
    scratch.set("DIFFWARDEN_CACHE_DIR", "cache");
    let inspect = || {
        let run = scratch.run(&["policy", "inspect", &repository("tests/guests/guests.wasm")]).exits(0).says("rogue");
        assert_eq!(run.stderr, "");
    };
    inspect();
    let entry = fs::read_dir(scratch.path("cache/compiled")).unwrap().next().unwrap().unwrap().path();
    let (sound, inode) = (fs::read(&entry).unwrap(), fs::metadata(&entry).unwrap().ino());
    inspect();
    assert_eq!(fs::metadata(&entry).unwrap().ino(), inode, "a sound entry was compiled again");
    let mut flipped = sound.clone();
    flipped[sound.len() / 3] ^= 1;
    for damaged in [flipped, sound[..sound.len() / 2].to_vec(), Vec::new()] {
        fs::write(&entry, damaged).unwrap();
        inspect();
        assert!(fs::read(&entry).unwrap() == sound);
    }
}

#[test]
fn inspect_shows_the_digest_grants_and_settings() {
    let path = repository("policies/builtin.wasm");
    let digest: String = Sha256::digest(fs::read(&path).unwrap()).iter().map(|byte| format!("{byte:02x}")).collect();
    let run = Scratch::new().run(&["policy", "inspect", &path]).exits(0).says(&format!("sha256:{digest}"));
    run.says("facts:aws.autoscaling.group").says("both_directions (boolean, by default false)").says("ignore (a rule)");
}

#[test]
fn list_shows_what_is_active_and_from_where() {
    let config = "[policies.protect-data]\nenabled = false\n[policies.rogue]\ngrants = ['set']\n[[ignore]]\nname = 'tags'\npaths = ['tags']";
    let (scratch, guests) = (Scratch::with_config(config), repository("tests/guests/guests.wasm"));
    let text = scratch.run(&["policy", "list", "-p", &guests]).exits(0);
    text.says("diffwarden.toml").says("set; lacks secrets, facts:*").never_says("protect-data");
    let listed = scratch.run(&["policy", "list", "-p", &guests, "-o", "json"]).exits(0).json();
    let find =
        |name: &str| listed["policies"].as_array().unwrap().iter().find(|policy| policy["name"] == name).unwrap();
    assert_eq!([&find("tags")["policy"], &find("tags")["source"]], [&json!("ignore"), &json!("built-in")]);
    assert_eq!(find("rogue")["source"], json!(guests));
}
