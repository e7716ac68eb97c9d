//! Compares decimal numbers exactly.

use std::cmp::Ordering;

/// The sign, the place of the first digit, and the digits without the zeros at either end.
fn parts(text: &str) -> (i8, i64, String) {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{}{fraction}", whole.trim_start_matches('-'));
    let digits = all.trim_start_matches('0');
    if digits.is_empty() {
        return (0, 0, String::new());
    }
    let place = exponent.parse::<i64>().unwrap_or_default() + digits.len() as i64 - fraction.len() as i64;
    (if text.starts_with('-') { -1 } else { 1 }, place, digits.trim_end_matches('0').to_owned())
}

/// Both are in JSON's notation.
pub fn compare(left: &str, right: &str) -> Ordering {
    let (left, right) = (parts(left), parts(right));
    if left.0 < 0 && right.0 < 0 { right.cmp(&left) } else { left.cmp(&right) }
}

/// The double that is written as this number, if there is one.
pub fn as_double(text: &str) -> Option<f64> {
    text.parse().ok().filter(|double: &f64| double.is_finite() && compare(text, &format!("{double:e}")).is_eq())
}
