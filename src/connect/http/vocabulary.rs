//! The names that APIs give to the keys, headers and parameters around their rows, and what each means. This module
//! looks at names only, never at values.
//!
//! A *term* is a name after [`normalize`]. A list of terms is a string in which spaces separate them.

use std::sync::LazyLock;

use regex::Regex;

/// Returns a name in lower case, without separators or an XML prefix: `@odata.nextLink` becomes `odatanextlink`.
pub fn normalize(name: &str) -> String {
    let local = name.rsplit(':').next().unwrap_or(name);
    local.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Returns whether a term is in a space-separated list.
pub fn is_one_of(term: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == term)
}

fn ends_with_any(term: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|ending| term.ends_with(ending))
}

/// How certain it is that the keys of an object describe the list of rows, from least to most certain. This matters
/// because an order has a `total` too, and a book has `pages`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Relevance {
    /// The object is a record in its own right.
    Record,
    /// The object is beside the rows, under a name that says nothing about it.
    Sibling,
    /// The object holds the rows, and other data too.
    Mixed,
    /// The object exists to wrap or to describe a page.
    Page,
}

/// What a key or a header says about pagination.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// The next page's address, cursor or number.
    Next,
    /// A cursor that the last page may have too.
    Cursor,
    /// A flag that there is more, or if false that there is not.
    HasMore,
    /// A flag that this is the last page, or if false that it is not.
    IsLast,
    /// A flag that there is more. If false, it says nothing.
    Truncated,
    /// A flag that, if false, says there is more. If true, it may be about something else.
    Done,
    /// A flag that rows are missing, and that no further page has them.
    Incomplete,
    Total,
    /// The number of rows in the whole list in some APIs, and in one page in others.
    Count,
    /// The number of rows after this page.
    Remaining,
    PageCount,
    PageSize,
    PageNumber,
    Offset,
}

/// Each meaning, the minimum scope in which it applies, and its terms.
const MEANINGS: &[(Meaning, Relevance, &str)] = &[
    (
        Meaning::Next,
        Relevance::Record,
        "continuationtoken continuation continuetoken paginationtoken lastevaluatedkey resumptiontoken",
    ),
    (Meaning::Next, Relevance::Mixed, "continue moreurl morelink continuationurl continuationuri afterurl"),
    (
        Meaning::Cursor,
        Relevance::Mixed,
        "cursor endcursor aftercursor after afterkey pagetoken marker bookmark scrollid skiptoken pagingstate locator \
         startingafter",
    ),
    (
        Meaning::HasMore,
        Relevance::Record,
        "hasmore hasnextpage hasmorepages hasmoreresults hasmoreitems hasmorerecords hasmoredata moreresults \
         morerecords moreavailable moreitemsincollection exceededtransferlimit",
    ),
    (Meaning::HasMore, Relevance::Sibling, "hasnext"),
    (Meaning::HasMore, Relevance::Mixed, "more istruncated morepages moredata"),
    (Meaning::IsLast, Relevance::Record, "islastpage endofstream"),
    (Meaning::IsLast, Relevance::Mixed, "islast"),
    (Meaning::Truncated, Relevance::Mixed, "truncated"),
    (Meaning::Done, Relevance::Page, "done last"),
    (
        Meaning::Incomplete,
        Relevance::Mixed,
        "timedout incompleteresults incompletesearch partial partialresults ispartial \
         unreachable",
    ),
    (
        Meaning::Total,
        Relevance::Sibling,
        "totalcount totalresults totalelements totalrecords totalrows totalentries totalhits totalrecordcount \
         totalrowcount totalitemcount totalresultcount totalmatches totaldocs odatacount iotcount numfound \
         nbhits nhits hitcount numbermatched recordsfiltered resultstotal counttotal fullcount",
    ),
    (Meaning::Total, Relevance::Mixed, "total totalitems totalfeatures"),
    (Meaning::Total, Relevance::Page, "totalsize"),
    (Meaning::Count, Relevance::Mixed, "count resultcount recordcount rowcount itemcount found hits"),
    (Meaning::Remaining, Relevance::Page, "remaining remainingcount remainingitems remainingrecords remainingresults"),
    (Meaning::PageCount, Relevance::Sibling, "totalpages nbpages numpages totalpagecount"),
    (Meaning::PageCount, Relevance::Page, "pages pagecount numberofpages lastpage"),
    (Meaning::PageSize, Relevance::Mixed, "perpage pagesize maxresults itemsperpage resultsperpage hitsperpage"),
    (Meaning::PageSize, Relevance::Page, "limit"),
    (Meaning::PageNumber, Relevance::Mixed, "page currentpage pagenumber pageindex pageno pagenum"),
    (Meaning::Offset, Relevance::Mixed, "offset startat startindex startposition resultoffset skip start from"),
];

/// Returns what a term means, and the minimum scope in which it does.
pub fn meaning(term: &str) -> Option<(Meaning, Relevance)> {
    if let Some((meaning, scope, _)) = MEANINGS.iter().find(|(_, _, terms)| is_one_of(term, terms)) {
        return Some((*meaning, *scope));
    }
    min_scope_of_next(term).map(|scope| (Meaning::Next, scope))
}

/// Recognises the terms that point to the next page. Every part of the name must be known, since `next_season_url`
/// leads to other data, and `nextSyncToken` to later changes.
fn min_scope_of_next(term: &str) -> Option<Relevance> {
    static POINTER: LazyLock<Regex> = LazyLock::new(|| {
        let parts = "page|results?|records?|batch|set|items?|rows?|data|paging|search|query|start|link|url|uri|href|\
            path|offset|skip|key|index|position|number|num|params|after|maxid|sinceid|pageid|pageinfo";
        Regex::new(&format!("^({parts})*$")).expect("the pattern is valid")
    });
    let (before, after) = term.split_once("next")?;
    if ends_with_any(after, "token cursor cursormark marker") && !after.contains("sync")
        || is_one_of(after, "link recordsurl")
    {
        return Some(Relevance::Record);
    }
    let is_pointer = POINTER.is_match(after) && (POINTER.is_match(before) || is_one_of(before, "odata cursor token"));
    is_pointer.then_some(if after.starts_with("page") { Relevance::Sibling } else { Relevance::Mixed })
}

/// Returns the meaning of a key such as `total_users` or `userCount` beside the list `users`.
pub fn total_of(key: &str, list: &str) -> Option<(Meaning, Relevance)> {
    let plural = normalize(list);
    let singular = plural.strip_suffix('s').unwrap_or(&plural);
    let (before, after) = key.split_once(&plural).or_else(|| key.split_once(singular))?;
    match (before, after) {
        ("total", "count") => Some((Meaning::Total, Relevance::Mixed)),
        ("total", "") if key.ends_with(&plural) => Some((Meaning::Total, Relevance::Mixed)),
        ("num" | "numberof", "") | ("", "count") => Some((Meaning::Count, Relevance::Mixed)),
        _ => None,
    }
}

/// Returns whether only a page would have this key.
pub fn is_paging(term: &str) -> bool {
    match meaning(term) {
        Some((Meaning::Total | Meaning::PageCount | Meaning::Next, scope)) => scope <= Relevance::Sibling,
        Some((Meaning::HasMore | Meaning::IsLast, _)) => true,
        Some((Meaning::PageSize, scope)) => scope < Relevance::Page,
        Some((Meaning::Offset, _)) => !is_one_of(term, "offset start from"),
        _ => is_one_of(term, "pagination paging pageinfo currentpage"),
    }
}

/// Returns whether a parameter is a page number or an offset.
pub fn is_page_position(name: &str) -> bool {
    matches!(meaning(&normalize(name)), Some((Meaning::PageNumber | Meaning::Offset, _)))
}

/// Returns whether a parameter sets the number of rows in a page. Outside a search, a `size` or a `credit_limit` is
/// data.
pub fn is_page_size(name: &str, is_search: bool) -> bool {
    let term = normalize(name);
    matches!(meaning(&term), Some((Meaning::PageSize, _)))
        || is_search
            && (ends_with_any(&term, "limit pagesize") || is_one_of(&term, "size top rows take resultrecordcount"))
}

pub fn names_an_address(term: &str) -> bool {
    ends_with_any(term, "link url uri href")
}

/// Returns whether a key names an opaque token. Such a value may be base64, and so look like a relative address.
pub fn names_a_token(term: &str) -> bool {
    ends_with_any(term, "token cursor marker key")
}

/// Returns whether an object under this name is a set of parameters for the next request.
pub fn holds_parameters(name: &str) -> bool {
    name.ends_with("params")
}

pub fn holds_links(term: &str) -> bool {
    ends_with_any(term, "link links")
}

/// Returns whether an object under this name describes the page.
pub fn holds_paging(term: &str) -> bool {
    const NAMES: &str = "meta metadata responsemetadata resultinfo info page pages pageinfo pager paging pagination \
        navigation pagedetails pagemeta pagecontext cursor cursors next nextpage properties additionaldata attr \
        attributes";
    is_one_of(term, NAMES) || holds_links(term)
}

/// The names under which APIs put rows of any kind. `items` is not among them, since orders have items.
pub const LISTS: &str = "data result results records rows value values entry entries hits content resources docs \
    documents elements features nodes edges objects list";

/// Arrays that come with the rows and are not rows.
pub const SIDE_LISTS: &str = "link links errors warnings schemas fields columns sort facets included unreachable";

/// Objects that repeat the request, or point to a page other than the next.
pub const REQUEST_ECHOES: &str =
    "request params parameters query filter filters prev previous previouspage first last self";

/// Returns whether a key identifies a record. It is called for every key of every row, so it does not allocate a term.
pub fn is_identifier(name: &str) -> bool {
    ["id", "uuid", "guid"].iter().any(|known| name.trim_start_matches(['_', '@']).eq_ignore_ascii_case(known))
}

/// Keys that show an object to be a record, although it holds a list.
pub const RECORD_KEYS: &str = "id uuid guid currency subtotal tax customer customerid orderid ordernumber invoice \
    invoiceid invoicenumber";

/// Columns of which a record's `total` may be the sum.
pub const AMOUNTS: &str = "amount price unitprice cost total linetotal subtotal votes";

/// Keys that hold an error.
pub const ERRORS: &str = "error errors fault exception errorcode errormessage errormessages errordescription \
    errormsg errcode errmsg errortype errorsummary exceptionreport";

/// Keys that hold a message, which may or may not be about an error.
pub const MESSAGES: &str = "message msg detail details reason description note information";

/// Keys about the request and the response, which say nothing about the data.
pub const METADATA: &str = "ok success succeeded status statuscode stat code cod type kind etag object schemas \
    resourcetype jsonrpc version apiversion timestamp time took query q path instance requestid traceid correlationid \
    extensions warning warnings help documentationurl odatacontext resultsizeestimate nextsynctoken retryafter \
    dist modhash geofilter";

/// Returns whether a key holds data, as opposed to something about the response.
pub fn is_data(term: &str) -> bool {
    let is_listed = [ERRORS, MESSAGES, METADATA].iter().any(|list| is_one_of(term, list));
    !is_listed && meaning(term).is_none() && !holds_paging(term) && !is_one_of(term, REQUEST_ECHOES)
}

/// Keys whose value `false` means that the request failed.
pub const SUCCESS_FLAGS: &str = "ok success succeeded issuccess";

/// Keys that hold a status, as a word or a number.
pub const STATUS_KEYS: &str = "status statuscode stat code cod";

pub const FAILURE_STATUSES: &str = "error err fail failed failure denied forbidden unauthorized requestdenied \
    invalidrequest overquerylimit unknownerror requestfailed requestnotprocessed notok nok";

pub const SUCCESS_STATUSES: &str =
    "0 1 200 204 ok true success successful succeeded done complete completed zeroresults";

/// Parts of header names that show a header to be about something other than pagination.
pub const UNRELATED_HEADERS: [&str; 8] = ["rate", "quota", "credit", "usage", "cost", "retry", "time", "cache"];

/// The clauses that may follow the offset in a `select` statement.
pub const SIZE_CLAUSES: &str = "limit maxresults";

/// Offsets that are always a clause of a `select` statement, never a parameter, so they are added to it if missing.
pub const CLAUSE_ONLY_OFFSETS: &str = "startposition";

/// The name of the list that holds a search engine's results.
pub const SEARCH_HITS: &str = "hits";

/// The key of a row that identifies it, and the key that holds its sort values. Either may serve as a cursor.
pub const ROW_ID: &str = "id";
pub const ROW_SORT: &str = "sort";

/// Returns the key of the last row whose value a cursor parameter takes, if it takes one. A plain `after` takes an id
/// only if the page has a flag that there is more.
pub fn row_key_for_cursor(parameter: &str, has_more_flag: bool) -> Option<&'static str> {
    let term = normalize(parameter);
    if term.ends_with("searchafter") {
        return Some(ROW_SORT);
    }
    let takes_an_id = term.ends_with("id") || term == "startingafter" || term.ends_with("after") && has_more_flag;
    takes_an_id.then_some(ROW_ID)
}

/// The request parameters that go with the names in a response. They are spelled as they are sent, likeliest first.
pub mod parameters {
    pub const PAGE: &str = "page";
    pub const OFFSET: &str = "offset";
    /// The parameters that are tried last, when nothing in the response suggests one.
    pub const OTHER_OFFSETS: &[&str] = &["start", "skip", "$skip", "startIndex", "page[offset]"];
    pub const OTHER_PAGES: &[&str] = &["pagination[page]", "page[number]", "pageNumber"];

    /// The parameters for a cursor of any name, by what it holds.
    pub const FOR_TOKEN: &[&str] = &["cursor", "after", "page_token"];
    pub const FOR_NUMBER: &[&str] = &["start", "offset"];
    pub const FOR_NEXT_NUMBER: &[&str] = &["cursor", "next"];
    pub const FOR_ROW_ID: &[&str] = &["starting_after", "after"];
    pub const FOR_ROW_SORT: &[&str] = &["search_after"];
    pub const FOR_HEADER: &[&str] = &["cursor", "page_token"];
    /// The parameters for the `endCursor` of a GraphQL query with variables.
    pub const FOR_END_CURSOR_VARIABLE: &[&str] = &["variables.after", "variables.cursor"];
    /// The parameter that is tried after the cursor's own name, for a `nextToken`.
    pub const FOR_NEXT_TOKEN: &str = "pagination_token";

    /// The parameters for a cursor, by its term.
    pub const BY_CURSOR: &[(&str, &[&str])] = &[
        ("endcursor", &["after", "cursor"]),
        ("aftercursor", &["cursor", "after", "page[after]"]),
        ("nextcursor", &["cursor", "start_cursor", "next_cursor"]),
        ("next", &["cursor", "next", "after"]),
        ("id", &["starting_after", "after", "since_id"]),
        ("sort", FOR_ROW_SORT),
        ("lastevaluatedkey", &["ExclusiveStartKey"]),
    ];

    /// The parameters for a cursor in a header, by the end of the header's term.
    pub const BY_HEADER_ENDING: &[(&str, &[&str])] = &[
        ("continuationtoken", &["continuationToken"]),
        ("continuation", &["continuationToken"]),
        ("page", &["page"]),
        ("locator", &["locator"]),
    ];

    /// The address to which a cursor is sent alone, by its term.
    pub const ADDRESS_BY_CURSOR: &[(&str, &str)] = &[("scrollid", "/_search/scroll?scroll=5m")];
    /// The segment that an API in RPC style adds to its address for a `cursor`.
    pub const CONTINUE_SEGMENT: &str = "continue";

    /// The offset that goes with a page size in the request.
    pub const OFFSET_BY_SIZE: &[(&str, &str)] = &[
        ("$top", "$skip"),
        ("rows", "start"),
        ("take", "skip"),
        ("limit", "offset"),
        ("$limit", "$offset"),
        ("_limit", "_offset"),
        ("sysparm_limit", "sysparm_offset"),
    ];
    /// The offset that goes with a flag that there is more, by the end of the flag's name.
    pub const OFFSET_BY_FLAG_ENDING: &[(&str, &str)] = &[("TransferLimit", "resultOffset")];
    pub const OFFSET_FOR_SEARCH_HITS: &str = "from";
}
