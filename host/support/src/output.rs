//! Standard output, standard error and the files that commands write. A closed pipe is an error like any other.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anstream::AutoStream;

use crate::failure::{Failure, Result};
use crate::files;
use crate::printable::printable;

const RED: anstyle::Style = anstyle::AnsiColor::Red.on_default();
const MOST_ERRORS: usize = 20;

pub type Stream = BufWriter<Box<dyn Write>>;

/// Writes styled text to standard output. The colours go only where a terminal wants them.
pub fn styled(write: impl FnOnce(&mut Stream) -> io::Result<()>) -> Result<()> {
    let choice = AutoStream::choice(&io::stdout());
    // The stream strips piece by piece, so the buffer must be below it too.
    let buffered: Box<dyn Write> = Box::new(BufWriter::with_capacity(1 << 16, io::stdout().lock()));
    finish(Box::new(AutoStream::new(buffered, choice)), write)
}

pub fn wants_colour() -> bool {
    AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// Writes to standard output, byte for byte.
pub fn plain(write: impl FnOnce(&mut Stream) -> io::Result<()>) -> Result<()> {
    finish(Box::new(io::stdout().lock()), write)
}

fn finish(target: Box<dyn Write>, write: impl FnOnce(&mut Stream) -> io::Result<()>) -> Result<()> {
    let mut stream = BufWriter::with_capacity(1 << 16, target);
    let written = write(&mut stream).and_then(|()| stream.flush());
    written.map_err(|error| {
        Failure::new(format!("cannot write to it: {error}"), "Check what reads the output, and the free space.")
            .at("standard output")
    })
}

/// Writes a file for others to read, with its folder. It appears whole or not at all.
pub fn file(path: &Path, bytes: &[u8]) -> Result<()> {
    let unwritable = |error| files::unwritable(error).at(path.display());
    // `/dev/stdout` may lead to a file, and a rename would replace the link.
    if path.is_symlink() && path.starts_with("/dev") {
        let out = fs::File::options().append(true).open(path);
        return out.and_then(|mut out| out.write_all(bytes)).map_err(unwritable);
    }
    path.parent().into_iter().try_for_each(fs::create_dir_all).map_err(unwritable)?;
    let former = fs::metadata(path).map(|metadata| metadata.permissions());
    files::write(path, bytes)?;
    if path.is_file() {
        // Not every file system has modes.
        fs::set_permissions(path, former.unwrap_or(fs::Permissions::from_mode(0o644))).ok();
    }
    Ok(())
}

/// Like `file`, for a report or a recording. Given the name of a state or of code by mistake, it leaves that alone.
pub fn beside_the_inputs(path: &Path, bytes: &[u8]) -> Result<()> {
    const ENDINGS: [&str; 10] =
        [".backup", ".hcl", ".lock", ".rego", ".tf", ".tfbackend", ".tfstate", ".tfvars", ".tofu", ".toml"];
    let real = path.canonicalize().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = real.trim_end_matches(".json");
    let is_pulumis = real.contains("/.pulumi/stacks/")
        || (real.contains("/pulumi.") && [".yaml", ".yml"].iter().any(|end| real.ends_with(end)));
    if is_pulumis || ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        let cause = "this output would overwrite what looks like a state, code or a configuration";
        return Err(Failure::new(cause, "Name another file, or delete this one first.").at(path.display()));
    }
    file(path, bytes)
}

/// If standard error is gone too, there is nobody left to tell.
pub fn print_errors(failures: &[Failure]) {
    write_errors(failures, &mut anstream::stderr()).ok();
}

/// A line for whoever watches the run, kept out of the output that programs read.
pub fn note(line: &str) {
    writeln!(io::stderr(), "{}", printable(line)).ok();
}

/// Errors go to standard error, whatever the report's format.
pub fn write_errors(errors: &[Failure], out: &mut impl Write) -> io::Result<()> {
    for error in errors.iter().take(MOST_ERRORS) {
        writeln!(out, "{RED}Error:{RED:#} {}\n       {}", printable(&error.headline()), printable(&error.remedy))?;
    }
    if errors.len() > MOST_ERRORS {
        writeln!(out, "There are {} more errors; the JSON report has them all.", errors.len() - MOST_ERRORS)?;
    }
    Ok(())
}
