//! Tells twins apart at apply: new objects with one configuration and different values.
//!
//! Between its last plan call and its apply call, the engine announces the address that it is applying. Only one
//! twin at a time is let into that gap, so the one unclaimed announcement is its own.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::sync::lock;

/// The gap takes milliseconds. A twin that is still in it after this long has failed in the engine.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Twins(Mutex<Gap>);

#[derive(Default)]
struct Gap {
    /// The ticket that is in the gap, and since when.
    holder: Option<(usize, Instant)>,
    announced: Vec<usize>,
}

impl Twins {
    pub async fn take_turn(&self, ticket: usize) {
        loop {
            {
                let mut gap = lock(&self.0);
                if gap.holder.is_none_or(|(_, since)| since.elapsed() > PATIENCE) {
                    *gap = Gap { holder: Some((ticket, Instant::now())), announced: Vec::new() };
                    return;
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    pub fn announce(&self, object: usize) {
        lock(&self.0).announced.push(object);
    }

    /// The object that a ticket is for, and the end of its turn. None unless that is certain.
    pub async fn claim(&self, ticket: usize) -> Option<usize> {
        loop {
            {
                let mut gap = lock(&self.0);
                let (_, since) = gap.holder.filter(|(holder, _)| *holder == ticket)?;
                if !gap.announced.is_empty() || since.elapsed() > PATIENCE {
                    let announced = std::mem::take(&mut *gap).announced;
                    return announced.first().copied().filter(|_| announced.len() == 1);
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
