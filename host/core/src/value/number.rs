//! Exact decimal numbers.

use std::fmt;

use compact_str::{CompactString, ToCompactString, format_compact};

/// A number in one canonical spelling, so that equal numbers have equal text.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Number(CompactString);

/// Past this many zeros the canonical spelling switches to an exponent.
const MOST_PADDING: i64 = 40;

impl Number {
    /// Reads a number in JSON's notation.
    pub fn parse(text: &str) -> Option<Self> {
        let is_plain = text.len() <= MOST_PADDING as usize && text.bytes().all(|byte| byte.is_ascii_digit());
        if is_plain && (text.len() == 1 || text.starts_with(|first| first != '0')) {
            return Some(Self(text.into()));
        }
        let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, i64::from(exponent.parse::<i32>().ok()?)),
            None => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = format!("{whole}{fraction}");
        if whole.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let digits = digits.trim_start_matches('0');
        let significant = digits.trim_end_matches('0');
        if significant.is_empty() {
            return Some(Self::from(0));
        }
        let exponent = exponent - fraction.len() as i64 + (digits.len() - significant.len()) as i64;
        let point = significant.len() as i64 + exponent;
        Some(Self(if (0..=MOST_PADDING).contains(&exponent) {
            format_compact!("{sign}{significant}{}", "0".repeat(exponent as usize))
        } else if exponent < 0 && point > 0 {
            let (whole, fraction) = significant.split_at(point as usize);
            format_compact!("{sign}{whole}.{fraction}")
        } else if (-MOST_PADDING..=0).contains(&point) {
            format_compact!("{sign}0.{}{significant}", "0".repeat(-point as usize))
        } else {
            format_compact!("{sign}{significant}e{exponent}")
        }))
    }

    pub fn from_f64(number: f64) -> Option<Self> {
        Self::parse(&number.to_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// The nearest float, for ordering and for wires that carry nothing better.
    pub fn to_f64(&self) -> f64 {
        self.0.parse().unwrap_or(f64::NAN)
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Number {
            fn from(number: $integer) -> Self {
                Self(number.to_compact_string())
            }
        }
    )*};
}
from_integers!(i32, i64, u64, i128, u128);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Number;

    #[test]
    fn equal_numbers_share_one_spelling() {
        for (text, canonical) in [
            ("1.50", "1.5"),
            ("15e-1", "1.5"),
            ("1E3", "1000"),
            ("-0.0", "0"),
            ("0.00120", "0.0012"),
            ("9007199254740993", "9007199254740993"),
            ("10e999999", "1e1000000"),
            ("-12e-999", "-12e-999"),
        ] {
            assert_eq!(Number::parse(text).unwrap().as_str(), canonical);
        }
    }

    #[test]
    fn other_text_is_no_number() {
        for text in ["", "-", ".5", "1e", "0x10", "NaN", "inf", "1e99999999999", "1.2.3"] {
            assert!(Number::parse(text).is_none(), "{text}");
        }
    }
}
