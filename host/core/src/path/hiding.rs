//! Finds the unknowns and secrets that a pattern cannot see into.

use super::{Locator, Path, Site, Step};
use crate::value::Value;

impl Site<'_> {
    pub fn is_hidden(&self) -> bool {
        self.old.is_some_and(Value::is_hidden) || self.new.is_some_and(Value::is_hidden)
    }
}

impl<'a> Locator<'a, '_> {
    /// The hidden values in which a wildcard or a pick of this pattern might have matched. `find` passes over them.
    pub fn hiding(&self, pattern: &Path) -> Vec<Site<'a>> {
        let mut hiding = Vec::new();
        for (at, step) in pattern.0.iter().enumerate() {
            let ways_on = match step {
                Step::Any => vec![vec![]],
                Step::Deep => vec![vec![Step::Deep]],
                Step::Pick { field, .. } => {
                    vec![vec![], [Step::Any].into_iter().chain(field.clone().map(Step::Name)).collect()]
                }
                Step::Name(_) | Step::Key(_) | Step::Index(_) | Step::Was(_) | Step::Added(_) => continue,
            };
            // An attribute that is a scalar on one side has nothing below it on the other.
            let may_have_parts = |site: &Site<'_>| {
                matches!(step, Step::Pick { .. })
                    || ![site.old, site.new].into_iter().flatten().any(|side| side.revealed().is_scalar())
            };
            for way_on in ways_on {
                let sites = self.find(&Path([&pattern.0[..at], &way_on].concat()));
                hiding.extend(sites.into_iter().filter(|site| site.is_hidden() && may_have_parts(site)));
            }
        }
        hiding
    }
}
