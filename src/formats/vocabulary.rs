//! Word lists that hint at what a cell is: a column name, the label of a total, a unit. They only ever break ties.

use std::collections::HashSet;
use std::sync::OnceLock;

use super::infer::NameHint;

static CODE_NAMES: WordList = WordList::new(
    "version ver release rel revision rev build firmware code id no nr num ref section sec chapter \
    clause article paragraph item step wbs outline icd diagnosis dx sku key title tag kapitel abschnitt versie versión",
);

static QUANTITY_NAMES: WordList = WordList::new(
    "price amount amt cost total sum value rate weight mass kg length width height size qty \
    quantity balance fee tax vat pay salary wage revenue sales profit discount score percent pct share ratio temp \
    temperature hours distance speed area volume debit credit eur usd gbp preis betrag summe kosten gewicht menge \
    prix montant precio importe prezzo importo prijs bedrag pris",
);

static OTHER_NAMES: WordList = WordList::new(
    "name names first last full given family surname firstname lastname username user customer \
    client supplier vendor employee staff contact company organisation organization department team manager owner \
    title description desc text note notes comment comments remark remarks memo label type kind category class group \
    status state date day month year time timestamp start end from to created updated due address street city town \
    county region country zip postcode postal phone telephone mobile tel email mail e url website link product order \
    invoice account number count age gender sex role job position location place shop store source target field \
    column unit currency payee language colour color brand model subject question answer of vorname nachname ort \
    stadt straße strasse plz land datum bezeichnung beschreibung kunde nom prénom ville pays adresse nombre apellido \
    ciudad país fecha dirección nome città naam plaats adres navn namn",
);

static TOTALS: WordList = WordList::new(
    "total totals subtotal sum summe gesamt gesamtsumme gesamtergebnis zwischensumme insgesamt \
    ergebnis totaal subtotaal eindtotaal totale totales totalt totaux summa suma soma somme yhteensä razem celkem \
    összesen toplam итого всего σύνολο 合计 总计 小计 合計 総計 小計 합계",
);

/// The words that may stand beside one of `TOTALS` in a label that says nothing else.
static TOTAL_MODIFIERS: WordList = WordList::new("grand sub net overall général general geral amount all");

static FOOTER_OPENINGS: WordList = WordList::new(
    "source sources note notes nb footnote footnotes legend copyright generated exported \
    printed prepared created downloaded retrieved extracted updated confidential disclaimer end eof trailer trl \
    footer page rows records count closing ending balance saldo endsaldo kontostand quelle hinweis anmerkung stand \
    ende fuente nota fonte bron källa",
);

static UNITS: WordList = WordList::new(
    "% ‰ ° °c °f degc degf deg k kg g mg µg t lb lbs oz m km cm mm µm nm ft in mi m2 m² m3 m³ l ml s ms \
    sec min h hr hrs hours d days years hz khz v mv a ma w kw kwh mw mwh j kj n pa hpa kpa mbar bar psi ppm ppb db \
    rpm mph kts pcs eur usd gbp chf € $ £ ¥ utc percent",
);

static COVER_SHEETS: WordList = WordList::new("cover readme contents toc instructions disclaimer deckblatt inhalt");

/// Sheets with these names may also hold data.
static POSSIBLE_COVER_SHEETS: WordList =
    WordList::new("read about info information intro introduction index notes title metadata hinweise");

/// Lower-case words separated by spaces, which are put in a set on first use.
struct WordList {
    text: &'static str,
    set: OnceLock<HashSet<&'static str>>,
}

impl WordList {
    const fn new(text: &'static str) -> Self {
        Self { text, set: OnceLock::new() }
    }

    fn contains(&self, word: &str) -> bool {
        self.set.get_or_init(|| self.text.split_ascii_whitespace().collect()).contains(word)
    }
}

/// Splits a text into lower-case words, also at a change of case: `unitPrice` has two.
fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for ch in text.chars() {
        if ch.is_alphabetic() {
            if !previous.is_alphabetic() || previous.is_lowercase() && ch.is_uppercase() {
                words.push(String::new());
            }
            if let Some(word) = words.last_mut() {
                word.extend(ch.to_lowercase());
            }
        }
        previous = ch;
    }
    words
}

/// Whether a column's name suggests codes or quantities. The last known word decides, so `price_code` is a code and
/// `item_price` a quantity.
pub fn name_hint(column: &str) -> NameHint {
    for word in words(column).iter().rev() {
        if CODE_NAMES.contains(word) {
            return NameHint::Code;
        } else if QUANTITY_NAMES.contains(word) {
            return NameHint::Quantity;
        }
    }
    NameHint::None
}

/// Whether a text is made only of words that columns are often named with.
pub fn is_column_name(text: &str) -> bool {
    if text.len() > 40 || text.contains(|ch: char| ch.is_ascii_digit()) {
        return false;
    }
    let words = words(text);
    let is_known = |word: &String| [&CODE_NAMES, &QUANTITY_NAMES, &OTHER_NAMES].iter().any(|list| list.contains(word));
    !words.is_empty() && words.iter().all(is_known)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TotalLabel {
    /// The label says nothing else: "Total:", "Grand total".
    Bare,
    /// The label is a subtotal's, or may be a name: "Subtotal", "North Total", "Total Gas & Power".
    Qualified,
}

pub fn total_label(text: &str) -> Option<TotalLabel> {
    let is_formula = || text.trim_start_matches('\'').starts_with(['=', '@', '+', '-']) && text.ends_with(')');
    if !may_be_total_label(text.as_bytes()) || is_formula() {
        return None;
    }
    let words = words(text);
    if !TOTALS.contains(words.first()?) && !TOTALS.contains(words.last()?) {
        return None;
    }
    let is_bare = words.iter().all(|word| TOTALS.contains(word) || TOTAL_MODIFIERS.contains(word));
    let is_subtotal = words[0].starts_with("sub") || words[0].starts_with("zwischen");
    Some(if is_bare && !is_subtotal { TotalLabel::Bare } else { TotalLabel::Qualified })
}

/// A prefilter for [`total_label`] that is fast enough for every line of a file and has no false negatives.
#[inline]
pub fn may_be_total_label(text: &[u8]) -> bool {
    const MAX_LABEL_BYTES: usize = 60;
    const STEMS: [&[u8; 3]; 10] = [b"tot", b"sum", b"som", b"ges", b"erg", b"raz", b"cel", b"top", b"yht", b"sze"];
    // The Shift-And algorithm looks for all the stems at once. Each letter of each stem has a bit.
    const FIRST_LETTERS: u32 = 0o1_111_111_111;
    static POSITIONS: [u32; 256] = {
        let mut positions = [0; 256];
        let mut bit = 0;
        while bit < 3 * STEMS.len() {
            positions[STEMS[bit / 3][bit % 3] as usize] |= 1 << bit;
            bit += 1;
        }
        positions
    };
    let has_stem = || {
        let mut matched = 0;
        text.iter().any(|byte| {
            matched = (matched << 1 | FIRST_LETTERS) & POSITIONS[usize::from(byte | 0x20)];
            matched & FIRST_LETTERS << 2 != 0
        })
    };
    // The labels in other scripts are single words.
    let is_other_script = || text.first().is_some_and(|first| *first >= 0xce) && text.len() <= 16;
    text.len() <= MAX_LABEL_BYTES && (has_stem() || is_other_script())
}

/// How clearly a text starts like a line below a table.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum FooterOpening {
    None,
    /// Its first word could also start a value: "Source Code", "Closing balance".
    Possible,
    /// It reads as a note: "Source: ERP", "Printed on Monday", "*** END ***", "(3 rows)".
    Certain,
}

pub fn footer_opening(text: &str) -> FooterOpening {
    let words = words(text);
    let word = |index: usize| words.get(index).map_or("", String::as_str);
    let is_row_count = text.starts_with(|first: char| first == '(' || first.is_ascii_digit())
        && matches!(word(0), "row" | "rows" | "record" | "records");
    if is_row_count || word(0) == "eof" || text.starts_with(['*', '©', '†', '¹', '²', '³']) {
        return FooterOpening::Certain;
    }
    if !FOOTER_OPENINGS.contains(word(0)) {
        return FooterOpening::None;
    }
    let continues_as_a_note = matches!(word(1), "by" | "on" | "at" | "of" | "from" | "des" | "der")
        || text.contains(|ch: char| ch == ':' || ch.is_ascii_digit());
    if continues_as_a_note { FooterOpening::Certain } else { FooterOpening::Possible }
}

/// Whether a text is a unit, such as "kg", "m/s" or "(EUR)".
pub fn is_unit(text: &str) -> bool {
    let is_bracketed = text.starts_with(['(', '[']) && text.ends_with([')', ']']);
    is_bracketed || text.to_lowercase().split('/').all(|part| UNITS.contains(part.trim()))
}

pub fn is_cover_sheet(name: &str) -> bool {
    matches!(&words(name)[..], [word] if COVER_SHEETS.contains(word))
}

pub fn may_be_cover_sheet(name: &str) -> bool {
    words(name).iter().any(|word| COVER_SHEETS.contains(word) || POSSIBLE_COVER_SHEETS.contains(word))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_quick_test_passes_every_label_of_a_total() {
        for word in super::TOTALS.text.split_ascii_whitespace() {
            for label in [word.to_owned(), format!("{}:", word.to_uppercase())] {
                assert!(super::may_be_total_label(label.as_bytes()), "{label}");
            }
        }
    }
}
