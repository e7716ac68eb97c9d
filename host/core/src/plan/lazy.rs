//! Results that are worked out on first use, by the judging threads.

use std::hash::Hash;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

/// A slot for each key, so that filling one holds up no other.
#[derive(Default)]
pub struct Slots<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K: Hash + Eq, V: Default> Slots<K, V> {
    /// Keys may come from policies, so a flood of them must not fill the memory.
    const MOST_KEYS: usize = 4096;

    pub fn of(&self, key: K) -> Arc<V> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if slots.len() >= Self::MOST_KEYS {
            slots.clear();
        }
        slots.entry(key).or_default().clone()
    }
}

/// A result made of parts. A thread that needs it makes some parts, where with a plain `OnceLock` it would wait.
pub struct ParallelOnce<Part, Whole> {
    parts: OnceLock<Vec<OnceLock<Vec<Part>>>>,
    next: AtomicUsize,
    whole: OnceLock<Whole>,
}

impl<Part, Whole> Default for ParallelOnce<Part, Whole> {
    fn default() -> Self {
        Self { parts: OnceLock::new(), next: AtomicUsize::new(0), whole: OnceLock::new() }
    }
}

impl<Part, Whole> ParallelOnce<Part, Whole> {
    const PORTION: usize = 256;

    /// `make` gets portions of `0..count`, and `join` gets what it made, in order.
    pub fn get_or_init(
        &self,
        count: usize,
        make: impl Fn(Range<usize>) -> Vec<Part>,
        join: impl FnOnce(&mut dyn Iterator<Item = &Part>) -> Whole,
    ) -> &Whole {
        if let Some(whole) = self.whole.get() {
            return whole;
        }
        let slots = self.parts.get_or_init(|| (0..count.div_ceil(Self::PORTION)).map(|_| OnceLock::new()).collect());
        let portion = |number: usize| {
            let start = number * Self::PORTION;
            slots.get(number).map(|slot| slot.get_or_init(|| make(start..count.min(start + Self::PORTION))))
        };
        while portion(self.next.fetch_add(1, Ordering::Relaxed)).is_some() {}
        self.whole.get_or_init(|| join(&mut (0..).map_while(portion).flatten()))
    }
}
