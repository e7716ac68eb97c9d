//! Both ends of gRPC over HTTP/2, with statuses and trailers passed on untouched.

use std::convert::Infallible;

use bytes::{BufMut, Bytes};
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http2::SendRequest;
use hyper_util::rt::{TokioExecutor, TokioIo};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::io::{AsyncRead, AsyncWrite};

use super::Message;

pub type Body = UnsyncBoxBody<Bytes, hyper::Error>;

/// A failed create's whole state travels in a trailer.
const LARGEST_HEADERS: u32 = 512 << 20;
const WINDOW: u32 = 16 << 20;
/// A flag for compression, and a length.
const PREFIX_LENGTH: usize = 5;
/// gRPC percent-encodes these in a status message, and all that is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

#[derive(Clone, Copy)]
pub enum Code {
    FailedPrecondition = 9,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
}

/// Answers the requests of one connection until it closes.
pub async fn serve<F>(
    connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    answer: impl Fn(Request<Incoming>) -> F,
) where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let service = hyper::service::service_fn(|request| {
        let response = answer(request);
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    server.max_concurrent_streams(None).max_header_list_size(LARGEST_HEADERS);
    server.initial_stream_window_size(WINDOW).initial_connection_window_size(WINDOW);
    // Engines probe with empty connections, and drop real ones without a goodbye.
    server.serve_connection(TokioIo::new(connection), service).await.ok();
}

/// A request with one message.
#[derive(Clone)]
pub struct Call {
    head: http::request::Parts,
    pub message: Bytes,
}

impl Call {
    pub fn new(method: &str, message: Bytes) -> Self {
        let (mut head, ()) = Request::new(()).into_parts();
        head.method = http::Method::POST;
        head.uri = http::Uri::builder()
            .scheme("http")
            .authority("localhost")
            .path_and_query(method)
            .build()
            .unwrap_or_default();
        head.headers = HeaderMap::from_iter([content_type(), (http::header::TE, HeaderValue::from_static("trailers"))]);
        Self { head, message }
    }

    pub async fn read(request: Request<Incoming>) -> Result<Self, Reply> {
        let (head, body) = request.into_parts();
        let framed =
            body.collect().await.map_err(|error| Reply::failure(Code::Unavailable, &error.to_string()))?.to_bytes();
        Ok(Self { head, message: unframe(framed).ok_or_else(Reply::undecodable)? })
    }

    pub fn method(&self) -> &str {
        self.head.uri.path()
    }

    pub fn decoded(&self) -> Result<Message, Reply> {
        Message::decode(self.message.clone()).ok_or_else(Reply::undecodable)
    }

    pub fn with_header(mut self, name: &'static str, value: HeaderValue) -> Self {
        self.head.headers.insert(name, value);
        self
    }

    /// The same call with another message.
    pub fn with(&self, message: &Message) -> Self {
        Self { head: self.head.clone(), message: message.encode() }
    }
}

/// A response with at most one message.
#[derive(Clone)]
pub struct Reply {
    message: Option<Bytes>,
    trailers: Box<HeaderMap>,
}

impl Reply {
    pub fn success(message: &Message) -> Self {
        Self { message: Some(message.encode()), trailers: Box::new(HeaderMap::from_iter([status(0)])) }
    }

    pub fn failure(code: Code, text: &str) -> Self {
        let mut trailers = Box::new(HeaderMap::from_iter([status(code as u16)]));
        let text = HeaderValue::try_from(utf8_percent_encode(text, ESCAPED).to_string());
        trailers.extend(text.map(|text| (http::HeaderName::from_static("grpc-message"), text)));
        Self { message: None, trailers }
    }

    pub fn undecodable() -> Self {
        Self::failure(Code::Internal, "diffwarden cannot decode this message; a later release may")
    }

    pub fn gone(error: impl std::error::Error) -> Self {
        Self::failure(Code::Unavailable, &format!("the provider is gone: {error}"))
    }

    pub fn is_success(&self) -> bool {
        self.trailers.get("grpc-status").is_some_and(|code| code == "0")
    }

    /// Why a call failed, in its server's words.
    pub fn cause(&self) -> String {
        let text = self.trailers.get("grpc-message").map_or(&b"it gave no answer"[..], HeaderValue::as_bytes);
        percent_encoding::percent_decode(text).decode_utf8_lossy().into_owned()
    }

    /// The message of a successful reply. Any other reply is passed on as it is.
    pub fn decoded(&self) -> Result<Message, Self> {
        let message = self.message.clone().filter(|_| self.is_success()).ok_or_else(|| self.clone())?;
        Message::decode(message).ok_or_else(Self::undecodable)
    }

    pub fn into_response(self) -> Response<Body> {
        let frames = self
            .message
            .map(|message| Frame::data(frame(&message)))
            .into_iter()
            .chain([Frame::trailers(*self.trailers)]);
        let mut response = Response::new(StreamBody::new(futures_util::stream::iter(frames.map(Ok))).boxed_unsync());
        response.headers_mut().extend([content_type()]);
        response
    }
}

/// A connection to a provider.
#[derive(Clone)]
pub struct Channel(SendRequest<Body>);

impl Channel {
    pub async fn open(connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> hyper::Result<Self> {
        let mut client = hyper::client::conn::http2::Builder::new(TokioExecutor::new());
        client
            .max_header_list_size(LARGEST_HEADERS)
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW);
        let (sender, driver) = client.handshake(TokioIo::new(connection)).await?;
        tokio::spawn(driver);
        Ok(Self(sender))
    }

    /// Passes a request of any kind through, streams included.
    pub async fn forward(&self, request: Request<Incoming>) -> Response<Body> {
        passed_on(self.0.clone().send_request(request.map(BodyExt::boxed_unsync)).await)
    }

    async fn send(&self, call: &Call) -> hyper::Result<Response<Incoming>> {
        let body = Full::new(frame(&call.message)).map_err(|never| match never {}).boxed_unsync();
        self.0.clone().send_request(Request::from_parts(call.head.clone(), body)).await
    }

    /// Makes a call, and passes on what it streams as that arrives.
    pub async fn stream(&self, call: &Call) -> Response<Body> {
        passed_on(self.send(call).await)
    }

    pub async fn call(&self, call: &Call) -> Reply {
        let exchange = async {
            let (head, body) = self.send(call).await?.into_parts();
            let body = body.collect().await?;
            // A failure may come as headers alone.
            let mut trailers = Box::new(body.trailers().cloned().unwrap_or(head.headers));
            trailers.remove(http::header::CONTENT_TYPE);
            Ok(Reply { message: unframe(body.to_bytes()), trailers })
        };
        exchange.await.unwrap_or_else(|error: hyper::Error| Reply::gone(error))
    }

    /// Starts a call that streams, and throws away what it sends.
    pub async fn drain(self, call: Call) {
        if let Ok(mut body) = self.send(&call).await.map(Response::into_body) {
            while let Some(Ok(_)) = body.frame().await {}
        }
    }
}

fn passed_on(response: hyper::Result<Response<Incoming>>) -> Response<Body> {
    response.map_or_else(|error| Reply::gone(error).into_response(), |response| response.map(BodyExt::boxed_unsync))
}

fn content_type() -> (http::HeaderName, HeaderValue) {
    (http::header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"))
}

fn status(code: u16) -> (http::HeaderName, HeaderValue) {
    (http::HeaderName::from_static("grpc-status"), code.into())
}

fn frame(message: &[u8]) -> Bytes {
    let mut framed = Vec::with_capacity(PREFIX_LENGTH + message.len());
    framed.put_u8(0);
    framed.put_u32(message.len() as u32);
    framed.put_slice(message);
    framed.into()
}

/// None unless the bytes are exactly one uncompressed message.
fn unframe(framed: Bytes) -> Option<Bytes> {
    let ([0, length @ ..], message) = framed.split_first_chunk::<PREFIX_LENGTH>()? else { return None };
    (u32::from_be_bytes(*length) as usize == message.len()).then(|| framed.slice(PREFIX_LENGTH..))
}
