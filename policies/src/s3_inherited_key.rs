//! An S3 object's KMS key that comes from its bucket.

use diffwarden_sdk::{Action, Change, Grant, Info, Policy, Result};

use crate::neighbours::stays;

pub struct S3InheritedKey;

/// Each type that holds a bucket's default key, with the path to it.
const DEFAULTS: [(&str, &str); 2] = [
    (
        "aws_s3_bucket_server_side_encryption_configuration",
        "rule.apply_server_side_encryption_by_default.kms_master_key_id",
    ),
    (
        "aws_s3_bucket",
        "server_side_encryption_configuration.rule.apply_server_side_encryption_by_default.kms_master_key_id",
    ),
];

impl Policy for S3InheritedKey {
    const INFO: Info =
        Info::new("s3-inherited-key", "An S3 object keeps the KMS key that it inherits from its bucket.")
            .types(&["aws_s3_object", "aws_s3_bucket_object"])
            .actions(&[Action::Update])
            .grants(&[Grant::Ignore]);

    fn evaluate(change: &Change) -> Result {
        let old = change.before("kms_key_id");
        let Some(key) = old.as_str().filter(|key| !key.is_empty() && change.after("kms_key_id").is_empty()) else {
            return Ok(());
        };
        let bucket = change.after("bucket");
        for (owner_type, path) in DEFAULTS {
            // The separate resource has the last word: the bucket only mirrors it, and late.
            let Some(owner) = change.lookup(owner_type, "bucket", &bucket).into_iter().next() else { continue };
            let default = owner.after(path);
            if stays(&owner)
                && default.as_str().is_some_and(|default| key == default || key.ends_with(&format!(":key/{default}")))
            {
                change.ignore("kms_key_id", &format!("the object inherits this key from {}", owner.address()));
            }
            break;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use diffwarden_sdk::testing::Case;

    use super::*;

    fn action(new_key: &str, default_key: &str) -> Action {
        let default = format!(
            r#"{{"bucket": "b", "rules": [{{"applyServerSideEncryptionByDefault": {{"kmsMasterKeyId": "{default_key}"}}}}]}}"#
        );
        Case::new("aws:s3/bucketObjectv2:BucketObjectv2")
            .before(r#"{"bucket": "b", "kmsKeyId": "arn:aws:kms:r:a:key/one"}"#)
            .after(&format!(r#"{{"bucket": "b", "kmsKeyId": {new_key}}}"#))
            .beside(Case::new(DEFAULTS[0].0).unchanged(&default))
            .run::<S3InheritedKey>()
            .unwrap()
            .action
    }

    #[test]
    fn only_the_buckets_own_key_is_kept() {
        assert_eq!(action("null", "one"), Action::NoOp);
        assert_eq!(action("null", "two"), Action::Update);
        assert_eq!(action(r#""arn:aws:kms:r:a:key/two""#, "one"), Action::Update);
        assert_eq!(action(r#"{"$unknown": true}"#, "one"), Action::Update);
    }
}
