//! Many located paths, asked about without a scan. One change can have as many as a map has keys.

use super::{Path, Step};
use crate::value::Value;

/// Sorted step by step, so that the paths which share a prefix are adjacent and the prefix itself comes first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PathSet(Vec<Path>);

/// Steps of one family that differ name different places. Others may be two labels of one element.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Family<'a> {
    Key,
    Pick(Option<&'a str>),
    Position,
}

fn rank(step: &Step) -> (Family<'_>, u8, &str, usize) {
    match step {
        Step::Key(key) | Step::Name(key) => (Family::Key, 0, key, 0),
        Step::Pick { field, equals } => {
            let family = Family::Pick(field.as_deref());
            match equals {
                Value::Number(number) => (family, 1, number.as_str(), 0),
                Value::Bool(flag) => (family, 2, "", usize::from(*flag)),
                _ => (family, 0, equals.as_str().unwrap_or_default(), 0),
            }
        }
        Step::Index(at) => (Family::Position, 0, "", *at),
        Step::Was(at) => (Family::Position, 1, "", *at),
        Step::Added(at) => (Family::Position, 2, "", *at),
        Step::Any => (Family::Position, 3, "", 0),
        Step::Deep => (Family::Position, 4, "", 0),
    }
}

/// Of paths that agree up to `depth`, those that go on with this step.
fn continuing<'a>(paths: &'a [Path], depth: usize, step: &Step) -> &'a [Path] {
    let wanted = Some(rank(step));
    let rest = &paths[paths.partition_point(|path| path.0.get(depth).map(rank) < wanted)..];
    &rest[..rest.partition_point(|path| path.0.get(depth).map(rank) == wanted)]
}

impl PathSet {
    pub fn paths(&self) -> &[Path] {
        &self.0
    }

    pub fn retain(&mut self, keep: impl FnMut(&Path) -> bool) {
        self.0.retain(keep);
    }

    /// The members at or below a path.
    pub fn within(&self, path: &Path) -> &[Path] {
        path.0.iter().enumerate().fold(&self.0, |paths, (depth, step)| continuing(paths, depth, step))
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.within(path).first().is_some_and(|first| first.0.len() == path.0.len())
    }

    /// Whether the path is at or below a member.
    pub fn covers(&self, path: &Path) -> bool {
        let mut paths = self.paths();
        for (depth, step) in path.0.iter().enumerate() {
            match paths.first() {
                Some(first) if first.0.len() > depth => paths = continuing(paths, depth, step),
                _ => break,
            }
        }
        !paths.is_empty() && paths[0].0.len() <= path.0.len()
    }

    /// Like [`Path::overlaps`] with any member, for paths located in different views, where one element can have
    /// two labels.
    pub fn may_overlap(&self, path: &Path) -> bool {
        may_overlap(&self.0, 0, &path.0)
    }
}

fn may_overlap(mut paths: &[Path], depth: usize, steps: &[Step]) -> bool {
    while let Some(first) = paths.first() {
        let (Some(theirs), Some(ours)) = (first.0.get(depth), steps.get(depth)) else { return true };
        let family = rank(theirs).0;
        let (candidates, done) = if family != Family::Position && family == rank(ours).0 {
            (continuing(paths, depth, ours), paths.partition_point(|path| rank(&path.0[depth]).0 == family))
        } else {
            let alike = continuing(paths, depth, theirs);
            (alike, alike.len())
        };
        if may_overlap(candidates, depth + 1, steps) {
            return true;
        }
        paths = &paths[done..];
    }
    false
}

impl FromIterator<Path> for PathSet {
    fn from_iter<I: IntoIterator<Item = Path>>(paths: I) -> Self {
        let mut paths: Vec<Path> = paths.into_iter().collect();
        paths.sort_by(|a, b| a.0.iter().map(rank).cmp(b.0.iter().map(rank)));
        paths.dedup();
        Self(paths)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{path, seeded};

    fn paths() -> impl Strategy<Value = Path> {
        let steps = [r#"["a"]"#, r#"["b"]"#, "[0]", "[1]", "[@0]", "[n=1]", "[n=\"1\"]", "[m=1]", "[=true]"];
        prop::collection::vec(prop::sample::select(steps.to_vec()), 0..4).prop_map(|steps| path(&steps.concat()))
    }

    fn may_be_one(steps: (&Step, &Step)) -> bool {
        match steps {
            (Step::Key(a), Step::Key(b)) => a == b,
            (Step::Pick { field: a, .. }, Step::Pick { field: b, .. }) if a == b => steps.0 == steps.1,
            _ => true,
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn each_answer_is_that_of_a_scan(members in prop::collection::vec(paths(), 0..6), asked in paths()) {
            let set: PathSet = members.iter().cloned().collect();
            let any = |test: &dyn Fn(&Path) -> bool| members.iter().any(test);
            prop_assert_eq!(set.contains(&asked), members.contains(&asked));
            prop_assert_eq!(set.covers(&asked), any(&|member| asked.starts_with(member)));
            prop_assert_eq!(!set.within(&asked).is_empty(), any(&|member| member.starts_with(&asked)));
            prop_assert_eq!(set.may_overlap(&asked), any(&|member| member.0.iter().zip(&asked.0).all(may_be_one)));
        }
    }
}
