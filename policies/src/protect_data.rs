//! Guards what holds data.

use diffwarden_sdk::{Action, Change, Info, Policy, Result};

pub struct ProtectData;

impl Policy for ProtectData {
    const INFO: Info = Info::new("protect-data", "Destroying or replacing a database, bucket or volume is vetoed.")
        .types(STORES)
        .actions(&[Action::Replace, Action::Delete]);

    fn evaluate(change: &Change) -> Result {
        if !change.is("retained") {
            let verb = if change.action() == Action::Replace { "replacing" } else { "destroying" };
            change.veto(&format!("{verb} it would delete the data that it holds"));
        }
        Ok(())
    }
}

const STORES: &[&str] = &[
    "aws_db_instance",
    "aws_docdb_cluster",
    "aws_docdbelastic_cluster",
    "aws_dsql_cluster",
    "aws_dynamodb_table",
    "aws_ebs_volume",
    "aws_efs_file_system",
    "aws_elasticache_cluster",
    "aws_elasticache_replication_group",
    "aws_elasticache_serverless_cache",
    "aws_elasticsearch_domain",
    "aws_fsx_*_file_system",
    "aws_fsx_*_volume",
    "aws_glacier_vault",
    "aws_keyspaces_table",
    "aws_lightsail_database",
    "aws_memorydb_cluster",
    "aws_neptune_cluster",
    "aws_opensearch_domain",
    "aws_opensearchserverless_collection",
    "aws_qldb_ledger",
    "aws_rds_cluster",
    "aws_redshift_cluster",
    "aws_redshiftserverless_namespace",
    "aws_s3_bucket",
    "aws_s3_directory_bucket",
    "aws_timestreamwrite_database",
    "aws_timestreamwrite_table",
    "aws-native:dynamodb:Table",
    "aws-native:ec2:Volume",
    "aws-native:rds:DbCluster",
    "aws-native:rds:DbInstance",
    "aws-native:s3:Bucket",
    "awscc_dynamodb_table",
    "awscc_ec2_volume",
    "awscc_rds_db_cluster",
    "awscc_rds_db_instance",
    "awscc_s3_bucket",
    "azure-native:compute:Disk",
    "azure-native:dbformysql:Server",
    "azure-native:dbforpostgresql:Server",
    "azure-native:documentdb:DatabaseAccount",
    "azure-native:sql:Database",
    "azure-native:sql:Server",
    "azure-native:storage:BlobContainer",
    "azure-native:storage:StorageAccount",
    "azurerm_cosmosdb_account",
    "azurerm_cosmosdb_sql_container",
    "azurerm_cosmosdb_sql_database",
    "azurerm_managed_disk",
    "azurerm_mssql_database",
    "azurerm_mssql_managed_instance",
    "azurerm_mssql_server",
    "azurerm_mysql_flexible_database",
    "azurerm_mysql_flexible_server",
    "azurerm_postgresql_flexible_server",
    "azurerm_postgresql_flexible_server_database",
    "azurerm_postgresql_server",
    "azurerm_storage_account",
    "azurerm_storage_container",
    "azurerm_storage_share",
    "cloudflare_d1_database",
    "cloudflare_r2_bucket",
    "digitalocean_database_cluster",
    "digitalocean_spaces_bucket",
    "digitalocean_volume",
    "google_alloydb_cluster",
    "google_bigquery_dataset",
    "google_bigtable_instance",
    "google_bigtable_table",
    "google_compute_disk",
    "google_compute_region_disk",
    "google_filestore_instance",
    "google_firestore_database",
    "google_spanner_database",
    "google_spanner_instance",
    "google_sql_database",
    "google_sql_database_instance",
    "google_storage_bucket",
    "hcloud_volume",
    "mongodbatlas_advanced_cluster",
    "mongodbatlas_cluster",
    "mysql_database",
    "postgresql_database",
];

#[cfg(test)]
mod tests {
    use diffwarden_sdk::testing::Case;

    use super::*;

    fn is_vetoed(case: Case) -> bool {
        case.run::<ProtectData>().unwrap().decision("veto").is_some()
    }

    #[test]
    fn only_the_loss_of_a_store_is_vetoed() {
        let database = || Case::new("aws:rds/instance:Instance").before(r#"{"engine": "mysql"}"#);
        assert!(is_vetoed(database()));
        assert!(is_vetoed(database().after(r#"{"engine": {"$unknown": true}}"#).replaced_over("engine")));
        assert!(!is_vetoed(database().after(r#"{"engine": "mariadb"}"#)));
        assert!(!is_vetoed(Case::new("aws_s3_bucket_policy").before(r#"{"bucket": "b"}"#)));
    }
}
