//! The longest run of elements that two lists have in the same order.

use foldhash::HashMap;
use imara_diff::{Algorithm, Diff, Token};

use crate::value::Value;

/// In a long list of few distinct values, the search costs more than linear time. It goes window by window there.
const WINDOW: usize = 512;

/// Each element of the run, as its old and its new position.
pub(super) fn common_run(old: &[Value], new: &[Value]) -> Vec<(usize, usize)> {
    let mut numbers: HashMap<&Value, u32> = HashMap::default();
    let [old, new] = [old, new].map(|list| {
        let tokens = list.iter().map(|item| {
            let next = numbers.len() as u32;
            Token(*numbers.entry(item).or_insert(next))
        });
        tokens.collect::<Vec<_>>()
    });
    let longest = old.len().max(new.len());
    let window = if longest > 8 * WINDOW && numbers.len() * 8 < longest { WINDOW } else { longest };

    let (mut run, mut diff, mut done) = (Vec::new(), Diff::default(), (0, 0));
    while done.0 < old.len() && done.1 < new.len() {
        let (olds, news) = (done.0..old.len().min(done.0 + window), done.1..new.len().min(done.1 + window));
        diff.compute_with(Algorithm::Myers, &old[olds.clone()], &new[news.clone()], numbers.len() as u32);
        let kept_old = olds.clone().filter(|at| !diff.is_removed((at - done.0) as u32));
        let found: Vec<_> = kept_old.zip(news.clone().filter(|at| !diff.is_added((at - done.1) as u32))).collect();
        if (olds.end, news.end) == (old.len(), new.len()) {
            run.extend(found);
            break;
        }
        // Towards its end, a window pairs elements whose true partners lie beyond it.
        let sure = &found[..found.len().div_ceil(2)];
        done = match sure.last() {
            Some((old, new)) if sure.len() > WINDOW / 16 => (old + 1, new + 1),
            _ => (olds.end, news.end),
        };
        run.extend(sure);
    }
    run
}

#[test]
fn two_edits_far_apart_in_a_repetitive_list_leave_the_rest_paired() {
    let old: Vec<Value> = (0..20_000).map(|at: i64| Value::from(at * at % 7)).collect();
    let mut new = old.clone();
    new.remove(19_000);
    new.insert(3, 9.into());
    assert_eq!(common_run(&old, &new).len(), old.len() - 1);
}
