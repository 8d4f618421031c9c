//! The part of Spark Connect's protocol that an audit uses, with the field numbers of Spark 4.2.
//!
//! The official crate runs `protoc` when it is built, which cargo cannot supply. A member of a
//! `oneof` is written as an optional field, which is the same on the wire.

use bytes::Bytes;
use std::collections::BTreeMap;

macro_rules! messages {
    ($($name:ident { $($number:literal: $field:ident: $of:ty = ($($kind:tt)*),)* })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {
            $(#[prost($($kind)*, tag = $number)] pub $field: $of,)*
        }
    )*};
}

messages! {
    Empty {}
    UserContext {
        1: user_id: String = (string),
    }

    Plan {
        1: root: Option<Relation> = (message, optional),
        2: command: Option<Command> = (message, optional),
    }
    Relation {
        2: read: Option<Read> = (message, optional),
        3: project: Option<Box<Project>> = (message, optional, boxed),
        10: sql: Option<Sql> = (message, optional),
    }
    Sql {
        1: query: String = (string),
    }
    Read {
        2: data_source: Option<DataSource> = (message, optional),
    }
    DataSource {
        1: format: String = (string),
        3: options: BTreeMap<String, String> = (btree_map = "string, string"),
        4: paths: Vec<String> = (string, repeated),
    }
    Project {
        1: input: Option<Relation> = (message, optional),
        3: expressions: Vec<Expression> = (message, repeated),
    }
    Expression {
        4: expression_string: Option<Sql> = (message, optional),
        5: unresolved_star: Option<Empty> = (message, optional),
    }
    Command {
        3: create_dataframe_view: Option<CreateView> = (message, optional),
    }
    CreateView {
        1: input: Option<Relation> = (message, optional),
        2: name: String = (string),
        4: replace: bool = (bool),
    }

    ExecutePlanRequest {
        1: session_id: String = (string),
        2: user_context: Option<UserContext> = (message, optional),
        3: plan: Option<Plan> = (message, optional),
        5: request_options: Vec<RequestOption> = (message, repeated),
        6: operation_id: String = (string),
    }
    RequestOption {
        1: reattach_options: Option<ReattachOptions> = (message, optional),
    }
    ReattachOptions {
        1: reattachable: bool = (bool),
    }
    ReattachExecuteRequest {
        1: session_id: String = (string),
        2: user_context: Option<UserContext> = (message, optional),
        3: operation_id: String = (string),
        5: last_response_id: Option<String> = (string, optional),
    }
    ExecutePlanResponse {
        2: arrow_batch: Option<ArrowBatch> = (message, optional),
        13: response_id: String = (string),
        14: result_complete: Option<Empty> = (message, optional),
    }
    ArrowBatch {
        2: data: Bytes = (bytes = "bytes"),
    }
    ReleaseExecuteRequest {
        1: session_id: String = (string),
        2: user_context: Option<UserContext> = (message, optional),
        3: operation_id: String = (string),
        5: release_all: Option<Empty> = (message, optional),
    }
    InterruptRequest {
        1: session_id: String = (string),
        2: user_context: Option<UserContext> = (message, optional),
        4: interrupt_type: i32 = (int32),
    }
    ReleaseSessionRequest {
        1: session_id: String = (string),
        2: user_context: Option<UserContext> = (message, optional),
    }

    ConfigRequest {
        1: session_id: String = (string),
        2: user_context: Option<UserContext> = (message, optional),
        3: operation: Option<ConfigOperation> = (message, optional),
    }
    ConfigOperation {
        1: set: Option<ConfigSet> = (message, optional),
        2: get: Option<ConfigGet> = (message, optional),
    }
    ConfigSet {
        1: pairs: Vec<KeyValue> = (message, repeated),
    }
    ConfigGet {
        1: keys: Vec<String> = (string, repeated),
    }
    ConfigResponse {
        2: pairs: Vec<KeyValue> = (message, repeated),
    }
    KeyValue {
        1: key: String = (string),
        2: value: Option<String> = (string, optional),
    }

    AnalyzePlanRequest {
        1: session_id: String = (string),
        2: user_context: Option<UserContext> = (message, optional),
        4: schema: Option<SchemaRequest> = (message, optional),
    }
    SchemaRequest {
        1: plan: Option<Plan> = (message, optional),
    }
    AnalyzePlanResponse {
        2: schema: Option<SchemaResponse> = (message, optional),
    }
    SchemaResponse {
        1: schema: Option<DataType> = (message, optional),
    }
    DataType {
        1: null: Option<Empty> = (message, optional),
        2: binary: Option<Empty> = (message, optional),
        3: boolean: Option<Empty> = (message, optional),
        4: byte: Option<Empty> = (message, optional),
        5: short: Option<Empty> = (message, optional),
        6: integer: Option<Empty> = (message, optional),
        7: long: Option<Empty> = (message, optional),
        8: float: Option<Empty> = (message, optional),
        9: double: Option<Empty> = (message, optional),
        10: decimal: Option<Decimal> = (message, optional),
        11: string: Option<Text> = (message, optional),
        12: char: Option<Limited> = (message, optional),
        13: var_char: Option<Limited> = (message, optional),
        14: date: Option<Empty> = (message, optional),
        15: timestamp: Option<Empty> = (message, optional),
        16: timestamp_ntz: Option<Empty> = (message, optional),
        20: array: Option<Box<Array>> = (message, optional, boxed),
        21: structure: Option<Struct> = (message, optional),
        22: map: Option<Box<Map>> = (message, optional, boxed),
        25: variant: Option<Empty> = (message, optional),
        28: time: Option<Empty> = (message, optional),
    }
    Decimal {
        1: scale: Option<i32> = (int32, optional),
        2: precision: Option<i32> = (int32, optional),
    }
    Text {
        2: collation: String = (string),
    }
    Limited {
        1: length: u32 = (uint32),
    }
    Array {
        1: element_type: Option<DataType> = (message, optional),
    }
    Map {
        1: key_type: Option<DataType> = (message, optional),
        2: value_type: Option<DataType> = (message, optional),
    }
    Struct {
        1: fields: Vec<StructField> = (message, repeated),
    }
    StructField {
        1: name: String = (string),
        2: data_type: Option<DataType> = (message, optional),
        3: nullable: bool = (bool),
        4: metadata: String = (string),
    }
}

pub const INTERRUPT_ALL: i32 = 1;

impl Relation {
    pub fn sql(query: impl Into<String>) -> Self {
        Self { sql: Some(Sql { query: query.into() }), ..Self::default() }
    }
}

impl From<Relation> for Plan {
    fn from(root: Relation) -> Self {
        Self { root: Some(root), command: None }
    }
}
