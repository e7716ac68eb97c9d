//! Tells twins apart at apply: new objects with one configuration and different values.
//!
//! Between its last plan call and its apply call, the engine announces the address that it is applying. Only one
//! twin at a time is let into that window, so the one unclaimed announcement is its own.
//!
//! A twin that never leaves the window may yet be announced, at any time. From then on no announcement proves
//! anything, so no twin is bound any more. A time-out can thus stop a create, and never mix two up.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

/// The window takes milliseconds. A twin that is still in it after this long has failed in the engine.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Twins(watch::Sender<ApplyWindow>);

#[derive(Default)]
struct ApplyWindow {
    /// The engine's events arrive while it runs. A wrapper may hold them back.
    has_events: bool,
    is_closed: bool,
    /// The ticket that is in the window.
    holder: Option<usize>,
    announced: Vec<usize>,
}

impl Twins {
    pub fn note_event(&self) {
        self.0.send_if_modified(|window| !std::mem::replace(&mut window.has_events, true));
    }

    pub async fn has_events(&self) -> bool {
        timeout(TIMEOUT, self.0.subscribe().wait_for(|window| window.has_events)).await.is_ok()
    }

    /// Ends all binding, and lets go of those who wait.
    pub fn close(&self) {
        self.0.send_modify(|window| window.is_closed = true);
    }

    /// False if no twin can be bound any more.
    pub async fn take_turn(&self, ticket: usize) -> bool {
        let mut changes = self.0.subscribe();
        loop {
            let enter = |window: &mut ApplyWindow| !window.is_closed && *window.holder.get_or_insert(ticket) == ticket;
            if self.0.send_if_modified(enter) {
                return true;
            }
            if changes.borrow().is_closed {
                return false;
            }
            if timeout(TIMEOUT, changes.changed()).await.is_err() {
                self.close();
            }
        }
    }

    pub fn announce(&self, object: usize) {
        self.0.send_modify(|window| {
            window.is_closed |= window.holder.is_none();
            window.announced.push(object);
        });
    }

    /// The object that a ticket is for, and the end of its turn. None unless that is certain.
    pub async fn claim(&self, ticket: usize) -> Option<usize> {
        let is_decided = |window: &ApplyWindow| window.is_closed || !window.announced.is_empty();
        timeout(TIMEOUT, self.0.subscribe().wait_for(is_decided)).await.map(drop).ok();
        let mut claimed = None;
        self.0.send_modify(|window| {
            let is_certain = window.holder.take() == Some(ticket) && window.announced.len() == 1 && !window.is_closed;
            claimed = window.announced.pop().filter(|_| is_certain);
            window.is_closed |= !is_certain;
        });
        claimed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_twin_gets_its_own_announcement_however_late_that_is_read() {
        let twins = Twins::default();
        let apply = async |ticket: usize| {
            assert!(twins.take_turn(ticket).await);
            let announce = async {
                tokio::time::sleep(Duration::from_secs(40)).await;
                twins.announce(ticket * 10);
            };
            tokio::join!(twins.claim(ticket), announce).0
        };
        assert_eq!(tokio::join!(apply(1), apply(2), apply(3)), (Some(10), Some(20), Some(30)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_twin_that_stalls_in_the_gap_is_never_taken_for_the_next() {
        let twins = Twins::default();
        assert!(twins.take_turn(1).await);
        assert!(!twins.take_turn(2).await);
        twins.announce(10);
        assert_eq!(twins.claim(2).await, None);
    }
}
