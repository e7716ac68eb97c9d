//! `--report FORMAT=FILE`: more outputs of one run.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anstream::StripStream;
use diffwarden_support::failure::{Failure, Result};
use diffwarden_support::output;

use super::{Format, Report, text};

#[derive(Clone)]
pub struct Destination {
    format: Format,
    /// `-` is standard output.
    pub path: PathBuf,
}

impl FromStr for Destination {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (format, path) =
            text.split_once('=').filter(|(_, path)| !path.is_empty()).ok_or("write it as FORMAT=FILE")?;
        let named = Format::NAMES.into_iter().find(|(name, _)| *name == format);
        let (_, format) = named.ok_or("the formats are text, json, markdown, sarif, junit and github")?;
        Ok(Self { format, path: path.into() })
    }
}

impl Report {
    /// A report that cannot be written is an error of the run, which the others then have to show.
    pub fn deliver(&mut self, destinations: &[Destination]) {
        let (streams, files): (Vec<_>, Vec<_>) = destinations.iter().partition(|to| to.path == Path::new("-"));
        let failures: Vec<Failure> = files.iter().filter_map(|to| self.write_file(to).err()).collect();
        if !failures.is_empty() {
            self.errors.extend(failures);
            files.iter().for_each(|to| _ = self.write_file(to));
        }
        for to in streams {
            let printed = self.print(to.format);
            self.errors.extend(printed.err());
        }
    }

    pub fn print(&self, format: Format) -> Result<()> {
        match format {
            // With nothing judged there is no report to read, only errors.
            Format::Text if self.inputs.is_empty() => Ok(()),
            Format::Text if output::wants_colour() => output::plain(|out| text::write(self, true, out)),
            _ => output::plain(|out| self.write(format, out)),
        }
    }

    fn write_file(&self, to: &Destination) -> Result<()> {
        let mut bytes = Vec::new();
        // A file has no standard error beside it.
        let errors = if to.format == Format::Text { self.all_errors() } else { Vec::new() };
        let written = output::write_errors(&errors, &mut StripStream::new(&mut bytes))
            .and_then(|()| self.write(to.format, &mut bytes));
        written.map_err(|error| Failure::new(error, "Report this as a bug.").at(to.path.display()))?;
        output::beside_the_inputs(&to.path, &bytes)
    }
}
