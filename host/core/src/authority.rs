//! Who supplied an input or a decision, and what that lets it take away.

/// The weakest comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    /// The command line and the environment.
    #[default]
    Run,
    /// `diffwarden.toml`, its packs, and any other file of the checkout.
    Repository,
    /// The org's file, its packs, and the built-in policies that the repository leaves alone.
    Org,
}

impl Authority {
    /// Whether an input of this authority may take away a policy's decision. `mandated_by` made the policy mandatory.
    ///
    /// Every such input asks here: a skip, a waiver, another policy's steering, a carried value.
    pub fn may_lift(self, mandated_by: Option<Self>) -> bool {
        mandated_by.is_none_or(|owner| self >= owner)
    }
}
