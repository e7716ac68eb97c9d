//! The ways in which an expression can lack a value, and how `&&`, `||` and the other operators combine them.

use std::collections::BTreeSet;

pub type Result<T> = std::result::Result<T, Stop>;

/// An unknown, a secret or a missing fact is in the way.
#[derive(Clone)]
pub struct Doubt {
    /// Of the first that was met.
    pub why: String,
    pub is_secret: bool,
    /// The paths of the unknowns among them that are in the new object of the change under judgement.
    pub own_unknowns: BTreeSet<String>,
}

#[derive(Clone)]
pub enum Cause {
    /// It reads `before` of a create, or `after` of a delete.
    NoSuchSide,
    /// With the name in the expression to point to.
    Error {
        name: String,
        message: String,
    },
    CannotTell(Doubt),
}

#[derive(Clone)]
pub struct Stop {
    pub cause: Cause,
    /// Whether it could have been false, and true. `UNKNOWN && before.x` is never true of a create.
    may_be: [bool; 2],
}

impl From<Doubt> for Stop {
    fn from(doubt: Doubt) -> Self {
        Self { cause: Cause::CannotTell(doubt), may_be: [true; 2] }
    }
}

impl Stop {
    pub const NO_SUCH_SIDE: Self = Self { cause: Cause::NoSuchSide, may_be: [false; 2] };

    pub fn error(name: &str, message: impl Into<String>) -> Self {
        Self { cause: Cause::Error { name: name.to_owned(), message: message.into() }, may_be: [true; 2] }
    }

    pub fn cannot_tell(why: String) -> Self {
        Doubt { why, is_secret: false, own_unknowns: BTreeSet::new() }.into()
    }

    pub fn may_be(&self, answer: bool) -> bool {
        self.may_be[usize::from(answer)]
    }

    pub fn negated(self) -> Self {
        Self { may_be: [self.may_be[1], self.may_be[0]], ..self }
    }

    /// As the result of an operator that needs this operand's value.
    pub fn into_operand(self) -> Self {
        let has_a_value = self.may_be != [false; 2];
        if has_a_value { Self { may_be: [true; 2], ..self } } else { Self::NO_SUCH_SIDE }
    }

    /// Of two operands that are both needed. No value of the one makes up for a side that the other lacks.
    pub fn and_also(self, other: Self) -> Self {
        if [self.may_be, other.may_be].contains(&[false; 2]) {
            return Self::NO_SUCH_SIDE;
        }
        Self { cause: self.cause.graver(other.cause), may_be: [true; 2] }
    }
}

impl Cause {
    /// A hidden value could have made an error or a missing side harmless, so doubt comes first.
    fn graver(self, other: Self) -> Self {
        match (self, other) {
            (Self::CannotTell(mut doubt), Self::CannotTell(other)) => {
                doubt.own_unknowns.extend(other.own_unknowns);
                Self::CannotTell(doubt)
            }
            (Self::NoSuchSide, cause) | (Self::Error { .. }, cause @ Self::CannotTell(_)) | (cause, _) => cause,
        }
    }
}

/// `||` where `wanted` is true, and `&&` where it is false: `wanted` if any answer is that, whatever stops the others.
pub fn decided_by(wanted: bool, answers: impl IntoIterator<Item = Result<bool>>) -> Result<bool> {
    let mut stopped: Option<Stop> = None;
    for answer in answers {
        stopped = match (answer, stopped) {
            (Ok(answer), _) if answer == wanted => return Ok(wanted),
            (Ok(_), stopped) => stopped,
            (Err(stop), None) => Some(stop),
            (Err(stop), Some(earlier)) => {
                let may_be = [false, true].map(|answer| match answer == wanted {
                    true => earlier.may_be(answer) || stop.may_be(answer),
                    false => earlier.may_be(answer) && stop.may_be(answer),
                });
                Some(Stop { cause: earlier.cause.graver(stop.cause), may_be })
            }
        };
    }
    stopped.map_or(Ok(!wanted), Err)
}

/// The values of operands that are all needed. Each is looked at, so that their order does not matter.
pub fn all_of<T>(operands: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut all = Ok(Vec::new());
    for operand in operands {
        all = both(all, operand).map(|(mut all, operand)| {
            all.push(operand);
            all
        });
    }
    all
}

pub fn both<A, B>(one: Result<A>, other: Result<B>) -> Result<(A, B)> {
    match (one, other) {
        (Ok(one), Ok(other)) => Ok((one, other)),
        (Err(one), Err(other)) => Err(one.and_also(other)),
        (Err(stop), _) | (_, Err(stop)) => Err(stop.into_operand()),
    }
}
