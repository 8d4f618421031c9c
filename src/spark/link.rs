//! The gRPC calls of one session: headers, settings, and streams that are taken up again.

use super::Address;
use super::failure::{Failure, is_lost};
use super::protocol::*;
use crate::storage::handle;
use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use prost::Message;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use tokio::sync::Semaphore;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::{MetadataKey, MetadataMap};
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Extensions, Request, Status, Streaming};
use tonic_prost::ProstCodec;
use uuid::Uuid;

const QUERIES_AT_ONCE: usize = 8;
const MOST_ANSWER_BYTES: usize = 128 << 20;
/// How often in a row a query whose stream broke is asked for again, a second apart.
const MOST_REATTACHMENTS: u32 = 5;
/// How long the server has to take a connection or answer a ping.
const PATIENCE: Duration = Duration::from_secs(20);

/// With any other value, rows could be skipped or a predicate could mean something else.
const SETTINGS: [(&str, &str); 5] = [
    ("spark.sql.ansi.enabled", "true"),
    ("spark.sql.files.ignoreCorruptFiles", "false"),
    ("spark.sql.files.ignoreMissingFiles", "false"),
    ("spark.sql.parser.escapedStringLiterals", "false"),
    ("spark.sql.legacy.charVarcharAsString", "false"),
];

pub struct Link {
    address: Address,
    channel: Channel,
    headers: MetadataMap,
    id: String,
    pub turns: Semaphore,
    /// Once set, nothing more is asked.
    pub broken: OnceLock<String>,
    pub is_ended: AtomicBool,
}

impl Link {
    pub fn new(address: Address) -> Result<Self> {
        let mut endpoint = Endpoint::from_shared(address.url.to_string())?
            .user_agent(concat!("relycheck/", env!("CARGO_PKG_VERSION")))?
            .connect_timeout(PATIENCE)
            .http2_keep_alive_interval(3 * PATIENCE)
            .keep_alive_timeout(PATIENCE);
        if address.url.scheme() == "https" {
            endpoint = endpoint.tls_config(ClientTlsConfig::new().with_native_roots())?;
        }
        let channel = {
            let _runtime = handle()?.enter();
            endpoint.connect_lazy()
        };
        let id = Uuid::new_v4().to_string();
        let serverless = address.is_serverless.then_some(("x-databricks-session-id", &id));
        let mut headers = MetadataMap::new();
        for (name, value) in address.headers.iter().map(|(n, v)| (n.as_str(), v)).chain(serverless)
        {
            let header = name.parse::<MetadataKey<_>>().ok().zip(value.parse().ok());
            let (name, value) =
                header.context("a parameter of Spark's address is no valid header")?;
            headers.insert(name, value);
        }
        let (turns, broken) = (Semaphore::new(QUERIES_AT_ONCE), OnceLock::new());
        Ok(Self { address, channel, headers, id, turns, broken, is_ended: false.into() })
    }

    pub fn identity(&self) -> (String, Option<UserContext>) {
        let user_id = self.address.user.clone().unwrap_or_else(|| "relycheck".into());
        (self.id.clone(), Some(UserContext { user_id }))
    }

    pub async fn start(&self) -> Result<()> {
        for (key, value) in SETTINGS {
            self.set(key, value).await?;
        }
        Ok(())
    }

    /// Serverless compute lets few settings be changed, and hides those that it fixes at their defaults.
    pub async fn set(&self, key: &str, value: &str) -> Result<()> {
        let configure = |set, get| {
            let (session_id, user_context) = self.identity();
            let operation = Some(ConfigOperation { set, get });
            self.call::<_, ConfigResponse>(
                "Config",
                ConfigRequest { session_id, user_context, operation },
            )
        };
        let pairs = vec![KeyValue { key: key.into(), value: Some(value.into()) }];
        let Err(refusal) = configure(Some(ConfigSet { pairs }), None).await else { return Ok(()) };
        if Failure::is_connection(&refusal) {
            return Err(refusal);
        }
        let is_right = match configure(None, Some(ConfigGet { keys: vec![key.into()] })).await {
            Ok(now) => now.pairs.iter().any(|pair| pair.value.as_deref() == Some(value)),
            Err(error) => {
                SETTINGS.contains(&(key, "false"))
                    && error.to_string().contains("CONFIG_NOT_AVAILABLE")
            }
        };
        let shown = self.address.shown();
        if is_right {
            Ok(())
        } else {
            Err(refusal.context(format!("cannot set {key} to {value} on {shown}")))
        }
    }

    /// A result counts only once the server has said that it is complete. Servers and gateways end
    /// the stream of a long query, which is then taken up where it stopped.
    pub async fn execute(&self, plan: Plan) -> Result<Vec<Bytes>> {
        let operation_id = Uuid::new_v4().to_string();
        let (session_id, user_context) = self.identity();
        let mut resume = ReattachExecuteRequest {
            session_id,
            user_context,
            operation_id,
            last_response_id: None,
        };
        let ReattachExecuteRequest { session_id, user_context, operation_id, .. } = resume.clone();
        let reattach_options = Some(ReattachOptions { reattachable: true });
        let request_options = vec![RequestOption { reattach_options }];
        let start = ExecutePlanRequest {
            session_id,
            user_context,
            plan: Some(plan),
            request_options,
            operation_id,
        };

        let (mut batches, mut breaks) = (Vec::new(), 0);
        let mut stream = self.stream("ExecutePlan", start).await?;
        let outcome = loop {
            let received = match &mut stream {
                Ok(stream) => stream.message().await,
                Err(status) => Err(status.clone()),
            };
            match received {
                Ok(Some(reply)) if reply.result_complete.is_some() => break Ok(batches),
                Ok(Some(reply)) => {
                    batches.extend(reply.arrow_batch.map(|batch| batch.data));
                    (resume.last_response_id, breaks) = (Some(reply.response_id), 0);
                    continue;
                }
                Ok(None) => {}
                Err(status) if is_lost(&status) && breaks < MOST_REATTACHMENTS => breaks += 1,
                Err(status) => break Err(self.failure(&status).await),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            stream = self.stream("ReattachExecute", resume.clone()).await?;
        };
        if self.broken.get().is_none() {
            let ReattachExecuteRequest { session_id, user_context, operation_id, .. } = resume;
            let release = ReleaseExecuteRequest {
                session_id,
                user_context,
                operation_id,
                release_all: Some(Empty {}),
            };
            // It only frees the server's copy of the result early.
            let _ = self.call::<_, Empty>("ReleaseExecute", release).await;
        }
        outcome
    }

    async fn stream<Q: Message + 'static>(
        &self,
        method: &str,
        message: Q,
    ) -> Result<Result<Streaming<ExecutePlanResponse>, Status>> {
        let (mut client, request, path) = self.prepare(method, message).await?;
        let reply = client.server_streaming(request, path, ProstCodec::default()).await;
        Ok(reply.map(tonic::Response::into_inner))
    }

    pub async fn call<Q: Message + 'static, R: Message + Default + 'static>(
        &self,
        method: &str,
        message: Q,
    ) -> Result<R> {
        let (mut client, request, path) = self.prepare(method, message).await?;
        match client.unary(request, path, ProstCodec::default()).await {
            Ok(reply) => Ok(reply.into_inner()),
            Err(status) => Err(self.failure(&status).await),
        }
    }

    async fn prepare<Q>(
        &self,
        method: &str,
        message: Q,
    ) -> Result<(Grpc<Channel>, Request<Q>, PathAndQuery)> {
        let mut headers = self.headers.clone();
        if let Some(token) = self.token().await? {
            let bearer = format!("Bearer {token}").parse();
            headers.insert("authorization", bearer.map_err(|_| anyhow!("the token is not ASCII"))?);
        }
        let mut client =
            Grpc::new(self.channel.clone()).max_decoding_message_size(MOST_ANSWER_BYTES);
        client.ready().await?;
        let path = format!("/spark.connect.SparkConnectService/{method}").try_into()?;
        Ok((client, Request::from_parts(headers, Extensions::new(), message), path))
    }

    async fn token(&self) -> Result<Option<String>> {
        let Some(token) = &self.address.token else { return Ok(None) };
        token
            .get()
            .await
            .map(Some)
            .map_err(|error| Failure::Connection(format!("{error:#}")).into())
    }

    async fn failure(&self, status: &Status) -> anyhow::Error {
        let token = self.token().await.ok().flatten();
        let failure = Failure::of(status, &self.address.shown(), token.as_deref());
        if let Failure::Connection(reason) = &failure {
            self.broken.get_or_init(|| reason.clone());
        }
        failure.into()
    }
}
