//! Which failures are tried again, and after how long a pause.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::StatusCode;

use super::envelope::fields;
use super::json::Json;
use super::request::Response;
use super::vocabulary::{is_among, word};
use crate::connect::CancelToken;
use crate::connect::network::WaitReason;
use crate::diagnostics::Error;

const TRANSIENT_TRIES: u32 = 5;
const RATE_LIMIT_TRIES: u32 = 12;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// Enough for a limit that is counted by the hour.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(65 * 60);
/// In seconds, for a rate limit that names no time. Services that name none ask for half a minute or a minute, and
/// may punish a client that keeps asking.
const BACKOFF: [u64; 6] = [1, 4, 30, 60, 120, 240];

pub struct Failure {
    pub error: Error,
    pub kind: FailureKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FailureKind {
    /// With the pause that the server asks for.
    Transient(Option<Duration>),
    RateLimit(Option<Duration>),
    /// The server understood the request, and will not answer it with rows.
    Rejected(StatusCode),
    Fatal,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, kind: FailureKind::Fatal }
    }
}

impl Failure {
    /// A reply that is an error, by its status or by its body.
    pub fn of(reply: &Response, body: &str, error: Error) -> Self {
        let status = reply.status;
        let asked = pause_asked(reply).or_else(|| pause_in_body(Json::parse(body)?));
        let is_limited = match status {
            StatusCode::TOO_MANY_REQUESTS => true,
            StatusCode::FORBIDDEN => asked.is_some() || tells_of_a_rate_limit(body),
            StatusCode::UNAUTHORIZED | StatusCode::NOT_FOUND => false,
            _ => tells_of_a_rate_limit(body),
        };
        let kind = if is_limited {
            FailureKind::RateLimit(asked.or_else(|| until_reset(reply).filter(|_| remaining(reply).is_none())))
        } else if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT {
            FailureKind::Transient(asked)
        } else {
            FailureKind::Rejected(status)
        };
        Self { error, kind }
    }

    /// Whether the server objects to what was asked, as opposed to who asked or when.
    pub fn is_bad_request(&self) -> bool {
        matches!(self.kind, FailureKind::Rejected(status) if [200, 400, 404, 416, 422].contains(&status.as_u16()))
    }
}

pub fn with_retries<T>(watch: &CancelToken, mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    let mut failures = 0;
    let mut refusals = 0;
    loop {
        let failure = match attempt() {
            Ok(outcome) => return Ok(outcome),
            Err(failure) => failure,
        };
        let (pause, reason) = match failure.kind {
            FailureKind::Transient(asked) => {
                failures += 1;
                (transient_pause(asked, failures), WaitReason::Retry)
            }
            FailureKind::RateLimit(asked) => {
                refusals += 1;
                (rate_limit_pause(asked, refusals), WaitReason::RateLimit)
            }
            FailureKind::Rejected(_) | FailureKind::Fatal => return Err(failure),
        };
        let ending = match pause {
            None => format!("in each of {} tries", failures + refusals),
            Some(pause) if pause > LONGEST_PAUSE => format!("and asks for a pause of {} s", pause.as_secs()),
            Some(pause) => {
                watch.pause(pause, reason)?;
                continue;
            }
        };
        return Err(Failure { error: failure.error.reworded(|message| format!("{message}, {ending}")), ..failure });
    }
}

/// `None` once there have been enough tries.
fn transient_pause(asked: Option<Duration>, tries: u32) -> Option<Duration> {
    let least = SHORTEST_PAUSE * 2_u32.pow(tries - 1);
    (tries < TRANSIENT_TRIES).then(|| asked.unwrap_or_default().max(least))
}

fn rate_limit_pause(asked: Option<Duration>, tries: u32) -> Option<Duration> {
    match asked {
        Some(asked) => (tries < RATE_LIMIT_TRIES).then(|| asked.max(SHORTEST_PAUSE * tries)),
        None => BACKOFF.get(tries as usize - 1).copied().map(Duration::from_secs),
    }
}

fn tells_of_a_rate_limit(body: &str) -> bool {
    let letters = word(&body.replace(':', ""));
    ["ratelimit", "throttl", "toomanyrequests", "rateexceeded"].iter().any(|phrase| letters.contains(phrase))
}

/// The pause before the next request. A success may ask for one too, or say that it used up the allowance.
pub fn pause_asked(reply: &Response) -> Option<Duration> {
    let in_milliseconds = || seconds(header_ending_in(reply, &["retryafterms"])?.parse::<f64>().ok()? / 1000.0);
    let after = || time_until(reply, &header_ending_in(reply, &["retryafter"])?);
    let reset = || until_reset(reply).filter(|_| remaining(reply).is_some_and(|remaining| remaining < 1.0));
    in_milliseconds().or_else(after).or_else(reset)
}

pub fn pause_in_body(body: Json) -> Option<Duration> {
    let field = fields(body).into_iter().find(|field| is_among(&field.word, "retryafter backoff"))?;
    seconds(field.value.text()?.parse().ok()?)
}

fn header_ending_in(reply: &Response, endings: &[&str]) -> Option<String> {
    let named = |ending: &&str| reply.headers.keys().find(|name| word(name.as_str()).ends_with(ending));
    reply.header(endings.iter().find_map(named)?.as_str())
}

/// A parameter of the header `RateLimit: "default";r=0;t=30`.
fn rate_limit_parameter(reply: &Response, names: [&str; 2]) -> Option<String> {
    let header = reply.header("ratelimit")?;
    let mut pairs = header.split([';', ',']).filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(name, _)| names.contains(name)).map(|(_, value)| value.to_owned())
}

fn remaining(reply: &Response) -> Option<f64> {
    let header = header_ending_in(reply, &["ratelimitremaining"]);
    header.or_else(|| rate_limit_parameter(reply, ["r", "remaining"]))?.parse().ok()
}

fn until_reset(reply: &Response) -> Option<Duration> {
    let header = header_ending_in(reply, &["ratelimitresetafter", "ratelimitreset"]);
    time_until(reply, &header.or_else(|| rate_limit_parameter(reply, ["t", "reset"]))?)
}

/// The text is a number of seconds, a Unix time in seconds or milliseconds, or a date. A time is measured on the
/// server's clock, since the two may differ.
fn time_until(reply: &Response, text: &str) -> Option<Duration> {
    let date = |text: &str| {
        let date = DateTime::parse_from_rfc2822(text).or_else(|_| DateTime::parse_from_rfc3339(text)).ok()?;
        Some(date.timestamp_millis() as f64 / 1000.0)
    };
    let time = match text.parse::<f64>() {
        Ok(number) if number >= 1e12 => number / 1000.0,
        Ok(number) if number >= 1e9 => number,
        Ok(number) => return seconds(number),
        Err(_) => date(text)?,
    };
    let now = reply.header("date").and_then(|now| date(&now));
    seconds(time - now.unwrap_or_else(|| Utc::now().timestamp_millis() as f64 / 1000.0))
}

fn seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(status: u16, headers: &[(&'static str, &str)], body: &str) -> FailureKind {
        let mut reply = Response {
            status: StatusCode::from_u16(status).unwrap(),
            url: "http://localhost/".parse().unwrap(),
            headers: Default::default(),
            bytes: 0,
        };
        // This is 1,445,412,480 in Unix time.
        for (name, value) in [("date", "Wed, 21 Oct 2015 07:28:00 GMT")].iter().chain(headers) {
            reply.headers.insert(*name, value.parse().unwrap());
        }
        Failure::of(&reply, body, Error::data("")).kind
    }

    #[test]
    fn a_rate_limit_is_waited_out_for_as_long_as_it_says() {
        let limit = |seconds: f64| FailureKind::RateLimit(Some(Duration::from_secs_f64(seconds)));
        for (status, headers, seconds) in [
            (429, &[("retry-after", "2.5")][..], 2.5),
            (403, &[("retry-after", "Wed, 21 Oct 2015 07:29:00 GMT")], 60.0),
            (403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1445415480")], 3000.0),
            (429, &[("x-rate-limit-remaining", "0"), ("x-rate-limit-reset", "1445412487000")], 7.0),
            (429, &[("x-sentry-rate-limit-reset", "1445412481")], 1.0),
            (429, &[("ratelimit", "\"default\";r=0;t=30")], 30.0),
            (429, &[("x-ms-retry-after-ms", "500")], 0.5),
        ] {
            assert!(kind(status, headers, "") == limit(seconds), "{headers:?}");
        }
        assert!(kind(429, &[], r#"{"retry_after": 1.5}"#) == limit(1.5));
    }

    #[test]
    fn a_refusal_is_told_from_a_rate_limit() {
        let with_allowance = [("x-ratelimit-remaining", "40"), ("x-ratelimit-reset", "1445415480")];
        assert!(kind(403, &with_allowance, "no access") == FailureKind::Rejected(StatusCode::FORBIDDEN));
        assert!(kind(403, &with_allowance, "a secondary rate limit") == FailureKind::RateLimit(None));
        assert!(kind(403, &[], r#"{"reason": "userRateLimitExceeded"}"#) == FailureKind::RateLimit(None));
    }

    #[test]
    fn pauses_grow_and_tries_end() {
        let unasked: Vec<u64> = (1..).map_while(|tries| rate_limit_pause(None, tries)).map(|it| it.as_secs()).collect();
        assert_eq!(unasked, [1, 4, 30, 60, 120, 240]);
        let at_once: Duration = (1..).map_while(|tries| rate_limit_pause(Some(Duration::ZERO), tries)).sum();
        assert_eq!(at_once, Duration::from_millis(16_500));
    }
}
