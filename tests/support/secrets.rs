//! A mark to plant in secrets, and the search for it.

use super::{Run, Scratch};

pub const MARK: &str = "CANARY";
/// A secret number starts with these digits.
pub const DIGITS: u64 = 867530900;
/// For `--report`: every format, each into the folder `out`.
pub const REPORTS: &str = "text=out/a,json=out/b,markdown=out/c,sarif=out/d,junit=out/e,github=out/f";

/// Searches what a run printed, and the files in `out`.
#[track_caller]
pub fn assert_no_mark(scratch: &Scratch, run: Run) -> Run {
    let files =
        scratch.path("out").read_dir().unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    for text in files.chain([run.all_output()]) {
        assert!(!text.contains(MARK) && !text.contains(&DIGITS.to_string()), "{text}");
    }
    run
}
