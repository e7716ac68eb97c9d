//! `all`, `exists`, `map` and the other macros.

use std::rc::Rc;

use crate::datum::{Datum, Evidence, Map, misfit};
use crate::evaluate::{Effect, Evaluation};
use crate::stop::{Result, Stop, all_of, both, decided_by};
use crate::tree::{Macro, MacroKind};

/// A position or a key, and the element or the value. One variable gets a list's element, and a map's key.
struct Turn {
    key: Datum,
    value: Datum,
    is_of_map: bool,
}

/// The turns that are certain, and what stands for any others.
fn turns(range: &Datum) -> Result<(Vec<Turn>, Option<Stop>)> {
    let of_list = |items: &[Datum]| {
        let turn =
            |(at, item): (usize, &Datum)| Turn { key: Datum::Int(at as i64), value: item.clone(), is_of_map: false };
        items.iter().enumerate().map(turn).collect()
    };
    Ok(match range {
        Datum::Null => (Vec::new(), None),
        Datum::List(items) => (of_list(items), None),
        Datum::Map(map) => {
            let turns =
                map.entries.iter().map(|(key, value)| Turn { key: key.datum(), value: value.clone(), is_of_map: true });
            (turns.collect(), None)
        }
        Datum::Hidden(hidden) if let Evidence::Members(members, _) = &hidden.evidence => {
            // The others may come before them.
            let unplaced = |turn| Turn { key: Datum::hidden(hidden.doubt.clone(), Evidence::NotNull), ..turn };
            (Vec::into_iter(of_list(members)).map(unplaced).collect(), range.known().err())
        }
        _ => return Err(misfit("a macro runs over a list or a map, not over", &[range.known()?])),
    })
}

impl Evaluation<'_> {
    pub fn run_macro(&mut self, call: &Macro, effect: Effect) -> Result<Datum> {
        if matches!(call.kind, MacroKind::OptionalMap | MacroKind::OptionalFlatMap) {
            let Some(value) = self.present(&call.range, true)? else { return Ok(Datum::Optional(None)) };
            let turn = Turn { key: Datum::Null, value, is_of_map: false };
            let result =
                self.in_turn(call, &turn, |this| this.present(&call.body, call.kind == MacroKind::OptionalFlatMap));
            return Ok(Datum::Optional(result?.map(Rc::new)));
        }
        let (turns, others) = turns(&self.value(&call.range)?)?;
        if matches!(call.kind, MacroKind::All | MacroKind::Exists) {
            let answers = turns.iter().map(|turn| self.in_turn(call, turn, |this| this.test(&call.body, effect)));
            return decided_by(call.kind == MacroKind::Exists, answers.chain(others.map(Err))).map(Datum::Bool);
        }
        let results = turns.iter().map(|turn| {
            self.in_turn(call, turn, |this| {
                let is_taken = call.filter.as_ref().map_or(Ok(true), |filter| this.test(filter, Effect::Either))?;
                is_taken.then(|| Ok((&turn.key, this.value(&call.body)?))).transpose()
            })
        });
        let (results, ()) = both(all_of(results), others.map_or(Ok(()), Err))?;
        gather(call.kind, results.into_iter().flatten())
    }

    fn in_turn<T>(&mut self, call: &Macro, turn: &Turn, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.variables.len();
        self.variables.extend((call.has_two_variables || turn.is_of_map).then(|| turn.key.clone()));
        self.variables.extend((call.has_two_variables || !turn.is_of_map).then(|| turn.value.clone()));
        let result = work(self);
        self.variables.truncate(outer);
        result
    }
}

fn gather<'a>(kind: MacroKind, results: impl Iterator<Item = (&'a Datum, Datum)>) -> Result<Datum> {
    if kind == MacroKind::List {
        return Ok(Datum::List(results.map(|(_, element)| element).collect()));
    }
    if kind == MacroKind::ExistsOne {
        let answers = all_of(results.map(|(_, answer)| answer.as_bool()))?;
        return Ok(Datum::Bool(answers.into_iter().filter(|holds| *holds).count() == 1));
    }
    let mut map = Map::default();
    for (key, value) in results {
        match &value {
            _ if kind == MacroKind::Map => map.insert(key, value)?,
            Datum::Map(more) => {
                more.entries.iter().try_for_each(|(key, value)| map.insert(&key.datum(), value.clone()))?
            }
            other => {
                return Err(misfit("`transformMapEntry` needs a map from each turn, and there is", &[other.known()?]));
            }
        }
    }
    Ok(Datum::Map(Rc::new(map)))
}
