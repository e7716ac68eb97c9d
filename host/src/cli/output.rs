//! Standard output and standard error. A closed pipe is an error like any other.

use std::io::{self, BufWriter, Write};

use anstream::AutoStream;

use crate::failure::{Failure, Result};
use crate::report::text;

pub type Stream = BufWriter<Box<dyn Write>>;

/// Writes styled text to standard output. The colours go only where a terminal wants them.
pub fn styled(write: impl FnOnce(&mut Stream) -> io::Result<()>) -> Result<()> {
    let choice = AutoStream::choice(&io::stdout());
    // The stream strips piece by piece, so the buffer must be below it too.
    let buffered: Box<dyn Write> = Box::new(BufWriter::with_capacity(1 << 16, io::stdout().lock()));
    finish(Box::new(AutoStream::new(buffered, choice)), write)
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

/// If standard error is gone too, there is nobody left to tell.
pub fn complain(failures: &[Failure]) {
    text::write_errors(failures, &mut anstream::stderr()).ok();
}
