//! Finds an error, or a report of missing data, in the body of a response that has a success status.

use std::sync::LazyLock;

use regex::Regex;

use super::envelope::{Envelope, Field, RowsContent, Section, fields};
use super::json::Json;
use super::vocabulary::{self, ERRORS, MESSAGES, Meaning, Relevance, is_one_of};

/// An error in the body of a response. Each variant holds the JSON that describes it.
pub enum ApiError<'a> {
    /// The response is an error and nothing else.
    WithoutData(&'a str),
    /// The response has data, and an error beside it.
    WithData(&'a str),
}

/// Looks for an error around the rows, and then inside an object that may wrap one.
pub fn find<'a>(document: Json<'a>, envelope: &Envelope<'a>) -> Option<ApiError<'a>> {
    if let Some(error) = in_envelope(document, envelope) {
        return Some(error);
    }
    let inner = wrapped_error(document, envelope)?;
    let is_error_list = |messages: Json| messages.is_array() && sounds_like_error(messages.raw());
    if document.is_array() && inner.get("message").is_some_and(is_error_list) {
        return Some(ApiError::WithoutData(inner.raw()));
    }
    in_envelope(inner, &Envelope::of(inner, &[], false))
}

/// Returns whether a failure gives no reason, in which case it may just as well be a record of something that failed.
pub fn gives_no_reason(document: Json) -> bool {
    let is_reason =
        |field: &Field| is_one_of(&field.term, ERRORS) || is_one_of(&field.term, MESSAGES) || field.term == "code";
    let fields = fields(document);
    fields.iter().any(|field| is_one_of(&field.term, "status result ok success")) && !fields.iter().any(is_reason)
}

/// Returns the only object of a response, if it may be an error in a wrapper where rows were expected.
fn wrapped_error<'a>(document: Json<'a>, envelope: &Envelope<'a>) -> Option<Json<'a>> {
    // A log with a single row is not an error, since that row has a time or a level beside its message.
    let is_of_an_error = |field: &Field| {
        [ERRORS, MESSAGES, "code status ok success fields"].iter().any(|list| is_one_of(&field.term, list))
    };
    match &envelope.content {
        RowsContent::Single(row) if envelope.is_declared => Some(*row),
        RowsContent::Single(_) => match document.members()[..] {
            [(_, only)] if only.is_object() => Some(only),
            _ => None,
        },
        RowsContent::List(path, rows) if path.is_empty() && rows.len() == 1 => {
            let row = rows[0];
            (row.is_object() && fields(row).iter().all(is_of_an_error)).then_some(row)
        }
        _ => None,
    }
}

/// Looks for an error in the objects on the path to the rows.
fn in_envelope<'a>(document: Json<'a>, envelope: &Envelope<'a>) -> Option<ApiError<'a>> {
    let mut on_row_path = envelope.sections.iter().filter(|section| section.is_on_row_path);
    if !envelope.is_declared && matches!(envelope.content, RowsContent::Single(_)) {
        on_row_path.find_map(|section| in_single_object(document, section, envelope))
    } else {
        on_row_path.find_map(|section| beside_rows(document, section, envelope))
    }
}

/// Looks for an error in an object that holds the rows, or should hold them.
fn beside_rows<'a>(document: Json<'a>, section: &Section<'a>, envelope: &Envelope<'a>) -> Option<ApiError<'a>> {
    let has_rows = envelope.rows().iter().any(|row| !row.is_blank());
    let has_list = matches!(envelope.content, RowsContent::List(..));
    // The record of a failed job has an `error` beside its list of steps.
    if section.scope == Relevance::Record && has_list {
        return None;
    }
    // A status beside a `job_id` is that of the job.
    let names_a_record =
        |field: &Field| vocabulary::is_data(&field.term) && (field.name.ends_with("_id") || field.name.ends_with("Id"));
    let is_of_a_record = has_rows && section.scope == Relevance::Mixed && section.fields.iter().any(names_a_record);
    let is_failure = has_failed_flag(section) || has_failed_status(section) && !is_of_a_record;
    if let Some(error) = error_in(section) {
        let kind = if has_rows && !is_failure { ApiError::WithData } else { ApiError::WithoutData };
        return Some(kind(error.raw()));
    }
    if is_failure || !has_rows && explains_missing_rows(section, has_list) {
        return Some(ApiError::WithoutData(document.raw()));
    }
    if has_rows {
        return None;
    }
    soap_fault(section, envelope).map(|fault| ApiError::WithoutData(fault.raw()))
}

/// Looks for an error in an object that is itself the row. A row may have a column called `error`, so the object's
/// other keys decide.
fn in_single_object<'a>(document: Json<'a>, section: &Section<'a>, envelope: &Envelope<'a>) -> Option<ApiError<'a>> {
    let is_rpc = section.get("jsonrpc").is_some();
    let is_data = |field: &&Field| {
        vocabulary::is_data(&field.term) && !is_empty_value(field.value) && !is_one_of(&field.term, "title issue")
    };
    let data: Vec<&Field> = section.fields.iter().filter(is_data).filter(|it| !is_rpc || it.term != "id").collect();
    let is_identified = data.iter().any(|field| vocabulary::is_identifier(&field.name) || field.term == "name");
    // The path to a list may lead through this object, and that list is data too.
    let has_data =
        !data.is_empty() || envelope.row_container().is_some_and(|row_container| row_container.path != section.path);
    let fault = soap_fault(section, envelope);
    let error = error_in(section).or(fault);
    let has_message = section.fields.iter().any(|field| is_one_of(&field.term, MESSAGES) && !field.value.is_blank());
    let is_flagged = has_failed_flag(section) || has_failed_status(section);
    let details = error.unwrap_or(document).raw();
    if is_error_type(section)
        || fault.is_some()
        || !has_data && (error.is_some() || is_flagged || has_error_message(section))
    {
        return Some(ApiError::WithoutData(details));
    }
    let is_structured =
        error.is_some_and(|error| error.is_object() || error.elements().iter().any(|it| it.is_object()));
    if is_identified {
        // An id without any other data may be that of the request.
        let is_bare =
            data.len() == 1 && (is_structured || has_failed_flag(section) && (has_message || error.is_some()));
        return is_bare.then_some(ApiError::WithData(details));
    }
    if has_failed_flag(section) || is_flagged && (error.is_some() || has_message) {
        return Some(ApiError::WithoutData(details));
    }
    let is_text = error.is_some_and(Json::is_string);
    (is_structured || is_text && data.len() <= 2).then_some(ApiError::WithData(details))
}

fn is_empty_value(value: Json) -> bool {
    value.is_blank() || value.is_object() && value.members().iter().all(|(_, value)| value.is_blank())
}

/// Returns the value of a key such as `error`, unless it is empty or means success.
fn error_in<'a>(section: &Section<'a>) -> Option<Json<'a>> {
    let reports_error = |field: &&Field| {
        let code = field.value.get("code").unwrap_or(field.value);
        let is_nothing = is_empty_value(field.value)
            || code.text().is_some_and(|text| is_one_of(&text.to_lowercase(), "0 200 ok none no false success"));
        // `"errors": 3` is a count, and `"error": 0.05` is a margin of error.
        let is_measure = field.term == "errors" && field.value.count().is_some()
            || field.value.raw().contains('.') && field.value.raw().parse::<f64>().is_ok();
        is_one_of(&field.term, ERRORS) && !is_nothing && !is_measure
    };
    section.fields.iter().find(reports_error).map(|field| field.value)
}

/// Returns the fault in the body of a SOAP envelope.
fn soap_fault<'a>(section: &Section<'a>, envelope: &Envelope<'a>) -> Option<Json<'a>> {
    let is_body = |inner: &&Section| {
        inner
            .path
            .split_last()
            .is_some_and(|(name, above)| above == section.path && vocabulary::normalize(name) == "body")
    };
    envelope.sections.iter().find(is_body)?.get("fault")
}

fn has_failed_flag(section: &Section) -> bool {
    let is_flag = |field: &&Field| is_one_of(&field.term, vocabulary::SUCCESS_FLAGS);
    section.fields.iter().filter(is_flag).any(|field| field.value.text().is_some_and(|text| text == "false"))
}

fn has_failed_status(section: &Section) -> bool {
    let has_message = section.has_any(MESSAGES) || section.has_any("title");
    let is_failed = |field: &Field| match field.value.count() {
        Some(code) => (400..600).contains(&code) && has_message,
        None => field
            .value
            .text()
            .is_some_and(|text| is_one_of(&vocabulary::normalize(&text), vocabulary::FAILURE_STATUSES)),
    };
    let is_status =
        |field: &&Field| is_one_of(&field.term, vocabulary::STATUS_KEYS) || is_one_of(&field.term, "result message");
    is_error_type(section) || section.fields.iter().filter(is_status).any(is_failed)
}

/// Returns whether a key gives a status that is not known to mean success, such as `pending` or `50001`.
pub fn is_unknown_status(field: &Field) -> bool {
    is_one_of(&field.term, vocabulary::STATUS_KEYS)
        && field
            .value
            .text()
            .is_some_and(|text| !is_one_of(&vocabulary::normalize(&text), vocabulary::SUCCESS_STATUSES))
}

/// Returns whether the object declares a type that only errors have.
fn is_error_type(section: &Section) -> bool {
    let has_message = section.has_any(MESSAGES);
    let has_id = section.fields.iter().any(|field| vocabulary::is_identifier(&field.name));
    section.fields.iter().any(|field| {
        let name = || {
            vocabulary::normalize(&field.value.elements().first().unwrap_or(&field.value).text().unwrap_or_default())
        };
        match field.term.as_str() {
            "object" | "resourcetype" | "schemas" => is_one_of(&name(), "error operationoutcome"),
            "type" if !has_id && name() == "error" && section.get("code").is_some() => true,
            "name" | "type" | "typekey" if has_message && !has_id => {
                name().ends_with("error") || name().ends_with("exception")
            }
            _ => false,
        }
    })
}

/// Returns whether a server's message contains words that are typical of errors.
fn sounds_like_error(message: &str) -> bool {
    static ERROR_WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let terms = "error|invalid|denied|forbidden|unauthori[sz]ed|unauthenticated|exceeded|expired|rate.?limit|\
            throttl|too many|not (found|allowed|authori[sz]ed|authenticated|provided)|went wrong|fail(ed|ure)|\
            unavailable|maintenance|bad (request|credentials|gateway)|missing|required|\
            try again|timed out|quota|call frequency";
        Regex::new(&format!(r"(?i)\b({terms})")).expect("the pattern is valid")
    });
    ERROR_WORDS.is_match(message)
}

fn has_error_message(section: &Section) -> bool {
    section.fields.iter().any(|field| is_one_of(&field.term, MESSAGES) && sounds_like_error(field.value.raw()))
}

/// Returns whether a message gives an error as the reason that there are no rows. Beside an empty list, "not found" is
/// not an error, and a `description` may be about the list.
fn explains_missing_rows(section: &Section, has_list: bool) -> bool {
    if !has_list {
        return has_error_message(section);
    }
    let message = section.get("message").or_else(|| section.get("msg")).map_or("", Json::raw).to_lowercase();
    sounds_like_error(&message.replace("not found", "").replace("no error", ""))
}

/// Returns whether a response is one sentence that reports an error, as opposed to a header line without rows.
pub fn is_in_plain_text(line: &str) -> bool {
    if line.contains('\n') {
        return false;
    }
    sounds_like_error(line) && !line.replace(", ", " ").replace("; ", " ").contains([',', ';', '\t', '|'])
}

/// Returns the path of a list inside a row that says it has more elements than were sent. The list at the path `paged`
/// is exempt, since it is the one being paged.
pub fn truncated_list(rows: &[Json], paged: &str) -> Option<String> {
    // This quick test saves searching nearly every row.
    static FLAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""has_?([mM]ore|NextPage|next_page)"\s*:\s*true"#).expect("the pattern is valid")
    });
    let mut flagged = rows.iter().filter(|row| FLAG.is_match(row.raw()));
    flagged.find_map(|row| fields(*row).iter().find_map(|field| flag_beside_a_list(&field.name, field.value, paged)))
}

fn flag_beside_a_list(path: &str, value: Json, paged: &str) -> Option<String> {
    if value.is_array() {
        return value.elements().into_iter().find_map(|element| flag_beside_a_list(path, element, paged));
    }
    let is_set = |field: &Field| {
        matches!(vocabulary::meaning(&field.term), Some((Meaning::HasMore, _))) && field.value.raw() == "true"
    };
    let inner = fields(value);
    let has_flag = inner
        .iter()
        .any(|field| is_set(field) || vocabulary::holds_paging(&field.term) && fields(field.value).iter().any(is_set));
    if has_flag && path != paged && inner.iter().any(|field| field.value.is_array()) {
        return Some(path.to_owned());
    }
    inner.iter().find_map(|field| flag_beside_a_list(&format!("{path}.{}", field.name), field.value, paged))
}
