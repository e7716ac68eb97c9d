//! The functions that a policy may call. OPA refuses to compile a call to any other.

use serde_json::Value as Json;

/// Each only computes with its arguments, apart from `time.now_ns`, which the query replaces. A function that a later
/// OPA adds is refused until it is listed here.
const ALLOWED: &str = "
    abs all and any array.concat array.flatten array.reverse array.slice assign base64.decode base64.encode
    base64.is_valid base64url.decode base64url.encode base64url.encode_no_pad bits.and bits.lsh bits.negate bits.or
    bits.rsh bits.xor cast_array cast_boolean cast_null cast_object cast_set cast_string ceil concat contains count
    crypto.hmac.equal crypto.hmac.md5 crypto.hmac.sha1 crypto.hmac.sha256 crypto.hmac.sha512 crypto.md5
    crypto.parse_private_keys crypto.sha1 crypto.sha256 crypto.x509.parse_and_verify_certificates
    crypto.x509.parse_and_verify_certificates_with_options crypto.x509.parse_certificate_request
    crypto.x509.parse_certificates crypto.x509.parse_keypair crypto.x509.parse_rsa_private_key div endswith eq equal
    floor format_int glob.match glob.quote_meta graph.reachable graph.reachable_paths graphql.is_valid graphql.parse
    graphql.parse_and_verify graphql.parse_query graphql.parse_schema graphql.schema_is_valid gt gte hex.decode
    hex.encode indexof indexof_n internal.member_2 internal.member_3 internal.print internal.template_string
    internal.test_case intersection io.jwt.decode io.jwt.verify_eddsa io.jwt.verify_es256 io.jwt.verify_es384
    io.jwt.verify_es512 io.jwt.verify_hs256 io.jwt.verify_hs384 io.jwt.verify_hs512 io.jwt.verify_ps256
    io.jwt.verify_ps384 io.jwt.verify_ps512 io.jwt.verify_rs256 io.jwt.verify_rs384 io.jwt.verify_rs512 is_array
    is_boolean is_null is_number is_object is_set is_string json.filter json.is_valid json.marshal
    json.marshal_with_options json.patch json.remove json.unmarshal lower lt lte max min minus mul neq
    net.cidr_contains net.cidr_contains_matches net.cidr_expand net.cidr_intersects net.cidr_is_valid net.cidr_merge
    net.cidr_overlap numbers.range numbers.range_step object.filter object.get object.keys object.remove object.subset
    object.union object.union_n or plus print product providers.aws.sign_req re_match regex.find_all_string_submatch_n
    regex.find_n regex.globs_match regex.is_valid regex.match regex.replace regex.split regex.template_match
    rego.metadata.chain rego.metadata.rule rego.parse_module rem replace round semver.compare semver.is_valid set_diff
    sort split sprintf startswith strings.any_prefix_match strings.any_suffix_match strings.count
    strings.render_template strings.replace_n strings.reverse substring sum time.add_date time.clock time.date
    time.diff time.format time.now_ns time.parse_duration_ns time.parse_ns time.parse_rfc3339_ns time.weekday
    to_number trace trim trim_left trim_prefix trim_right trim_space trim_suffix type_name union units.parse
    units.parse_bytes upper uri.is_valid uri.parse urlquery.decode urlquery.decode_object urlquery.encode
    urlquery.encode_object uuid.parse walk yaml.is_valid yaml.marshal yaml.unmarshal
";

/// OPA's own capabilities, cut down to what is allowed.
pub fn allowed(current: &[u8]) -> Option<String> {
    let mut capabilities: Json = serde_json::from_slice(current).ok()?;
    let is_allowed = |function: &Json| ALLOWED.split_whitespace().any(|name| function["name"] == name);
    capabilities.get_mut("builtins")?.as_array_mut()?.retain(is_allowed);
    capabilities.as_object_mut()?.insert("allow_net".to_owned(), Json::Array(Vec::new()));
    Some(capabilities.to_string())
}

/// Why a function that OPA or conftest has is missing here, and what to do.
pub fn refusal(function: &str) -> Option<(&'static str, &'static str)> {
    let as_data = "Pass what it would find in as data, with `data` or --data.";
    Some(match function {
        "http.send" | "net.lookup_ip_addr" => ("needs the network", as_data),
        "opa.runtime" => ("reads the environment", as_data),
        "json.match_schema" | "json.verify_schema" => {
            ("can read files and URLs through `$ref`", "Test the fields in Rego instead.")
        }
        "rand.intn" | "uuid.rfc4122" | "io.jwt.decode_verify" | "io.jwt.encode_sign" | "io.jwt.encode_sign_raw" => {
            ("can give another answer each time", as_data)
        }
        "parse_config" | "parse_config_file" | "parse_combined_config_files" => (
            "belongs to conftest, and not to OPA",
            "Use json.unmarshal or yaml.unmarshal, or pass the file in as data.",
        ),
        _ => return None,
    })
}
