//! The light and dark themes, and the fonts. Drawing code asks for a colour by its role and never names a value.

use std::sync::Arc;

use egui::{
    Color32, CornerRadius, FontData, FontDefinitions, FontFamily, FontId, Margin, Shadow, Stroke, TextStyle, Ui, vec2,
};

use crate::nodes::Category;
use crate::value::Type;

pub struct Theme {
    pub canvas: Color32,
    pub canvas_dots: Color32,
    pub panel: Color32,
    pub raised: Color32,
    pub field: Color32,
    pub control: Color32,
    pub hover: Color32,
    pub stripe: Color32,
    pub border: Color32,
    pub text: Color32,
    pub muted: Color32,
    pub faint: Color32,
    pub accent: Color32,
    pub on_accent: Color32,
    pub wire: Color32,
    pub problem: Color32,
    pub warning: Color32,
    pub success: Color32,
    pub shadow: Color32,
    hues: Hues,
    series: [Color32; 6],
}

struct Hues {
    green: Color32,
    blue: Color32,
    violet: Color32,
    orange: Color32,
    pink: Color32,
    teal: Color32,
}

const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

const LIGHT: Theme = Theme {
    canvas: rgb(0xf3f4f7),
    canvas_dots: rgb(0xd3d7df),
    panel: rgb(0xffffff),
    raised: rgb(0xffffff),
    field: rgb(0xffffff),
    control: rgb(0xf5f6f9),
    hover: rgb(0xeaecf1),
    stripe: rgb(0xf8f9fb),
    border: rgb(0xdcdfe6),
    text: rgb(0x1d2129),
    muted: rgb(0x5d6573),
    faint: rgb(0x8d94a1),
    accent: rgb(0x2f62e0),
    on_accent: rgb(0xffffff),
    wire: rgb(0x98a1b1),
    problem: rgb(0xcc2f36),
    warning: rgb(0xa36200),
    success: rgb(0x177f4b),
    shadow: Color32::from_black_alpha(22),
    series: [rgb(0x2469d6), rgb(0xf0923a), rgb(0x1fa89c), rgb(0xd9527f), rgb(0x9878e0), rgb(0x8a6a2f)],
    hues: Hues {
        green: rgb(0x11865a),
        blue: rgb(0x2469d6),
        violet: rgb(0x7a48d6),
        orange: rgb(0xbd5d0b),
        pink: rgb(0xc2357d),
        teal: rgb(0x0b7f8c),
    },
};

const DARK: Theme = Theme {
    canvas: rgb(0x121418),
    canvas_dots: rgb(0x2a2e36),
    panel: rgb(0x1a1d22),
    raised: rgb(0x23272e),
    field: rgb(0x131519),
    control: rgb(0x262a32),
    hover: rgb(0x30353f),
    stripe: rgb(0x1e2127),
    border: rgb(0x333842),
    text: rgb(0xe5e8ed),
    muted: rgb(0xa1a8b5),
    faint: rgb(0x737b89),
    accent: rgb(0x6b9bff),
    on_accent: rgb(0x0d1526),
    wire: rgb(0x646d7d),
    problem: rgb(0xff7b7f),
    warning: rgb(0xecb24e),
    success: rgb(0x53cf8f),
    shadow: Color32::from_black_alpha(90),
    series: [rgb(0x6aabff), rgb(0xf4a45c), rgb(0x3fc4b0), rgb(0xf0739f), rgb(0xb294ff), rgb(0xd9cf73)],
    hues: Hues {
        green: rgb(0x4fcb98),
        blue: rgb(0x6aabff),
        violet: rgb(0xb294ff),
        orange: rgb(0xf4a45c),
        pink: rgb(0xf583b9),
        teal: rgb(0x4cc9d6),
    },
};

impl Theme {
    pub fn of(ui: &Ui) -> &'static Self {
        if ui.visuals().dark_mode { &DARK } else { &LIGHT }
    }

    pub fn category(&self, category: Category) -> Color32 {
        match category {
            Category::Read => self.hues.green,
            Category::Reshape => self.hues.blue,
            Category::Convert => self.hues.violet,
            Category::Summarise => self.hues.orange,
            Category::Combine => self.hues.teal,
            Category::Write => self.hues.pink,
        }
    }

    pub fn ty(&self, ty: &Type) -> Color32 {
        match ty {
            Type::Null => self.faint,
            Type::String | Type::Binary => self.hues.green,
            nested if nested.is_nested() => self.hues.violet,
            number if number.is_number() => self.hues.blue,
            _ => self.hues.orange,
        }
    }

    /// The colour of a chart's series.
    pub fn series(&self, index: usize) -> Color32 {
        self.series[index % self.series.len()]
    }

    /// The colour of the lines behind a chart's data.
    pub fn grid_line(&self) -> Color32 {
        self.panel.lerp_to_gamma(self.border, 0.65)
    }

    /// The colour of a function's name in an expression.
    pub fn function(&self) -> Color32 {
        self.hues.violet
    }

    /// A pale version of a colour, as the background of something in that colour.
    pub fn tint(&self, colour: Color32) -> Color32 {
        self.raised.lerp_to_gamma(colour, 0.13)
    }
}

pub fn regular(size: f32) -> FontId {
    FontId::proportional(size)
}

pub fn strong(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name("strong".into()))
}

/// Icons have a family of their own, since the text font uses some of the same code points.
pub fn icons(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name("icons".into()))
}

pub fn install(context: &egui::Context) {
    context.set_fonts(fonts());
    context.style_mut_of(egui::Theme::Light, |style| apply(&LIGHT, style));
    context.style_mut_of(egui::Theme::Dark, |style| apply(&DARK, style));
    // The keys that would scale the whole window zoom the canvas instead.
    context.options_mut(|options| {
        options.zoom_with_keyboard = false;
        options.fallback_theme = egui::Theme::Light;
    });
}

pub fn fonts() -> FontDefinitions {
    let mut fonts = FontDefinitions::default();
    let files: [(&str, &[u8]); 6] = [
        ("regular", include_bytes!("../../assets/fonts/Inter-Regular.otf")),
        ("strong", include_bytes!("../../assets/fonts/Inter-SemiBold.otf")),
        ("code", include_bytes!("../../assets/fonts/JetBrainsMono-Regular.ttf")),
        ("scripts", include_bytes!("../../assets/fonts/DejaVuSans.ttf")),
        ("cjk", include_bytes!("../../assets/fonts/wqy-microhei.ttc")),
        ("icons", egui_phosphor::Variant::Regular.font_bytes()),
    ];
    fonts.font_data.extend(files.map(|(name, bytes)| (name.to_owned(), Arc::new(FontData::from_static(bytes)))));
    let fallbacks = fonts.families[&FontFamily::Proportional].clone();
    let families = [
        (FontFamily::Proportional, "regular"),
        (FontFamily::Monospace, "code"),
        (strong(0.0).family, "strong"),
        (icons(0.0).family, "icons"),
    ];
    for (family, first) in families {
        let mut names = [first, "cjk", "scripts"].map(str::to_owned).to_vec();
        names.extend_from_slice(&fallbacks);
        fonts.families.insert(family, names);
    }
    fonts
}

fn apply(theme: &Theme, style: &mut egui::Style) {
    style.text_styles = [
        (TextStyle::Small, regular(11.5)),
        (TextStyle::Body, regular(13.0)),
        (TextStyle::Button, regular(13.0)),
        (TextStyle::Heading, strong(16.0)),
        (TextStyle::Monospace, FontId::monospace(12.0)),
    ]
    .into();
    style.spacing.item_spacing = vec2(6.0, 6.0);
    style.spacing.button_padding = vec2(8.0, 4.0);
    style.spacing.interact_size = vec2(24.0, 24.0);
    style.spacing.menu_margin = Margin::same(6);
    style.spacing.icon_width = 15.0;
    // Scroll bars stay visible, since nothing else shows that there is more to see.
    let scroll = &mut style.spacing.scroll;
    scroll.floating_width = 5.0;
    scroll.bar_width = 8.0;
    scroll.floating_allocated_width = 6.0;
    scroll.dormant_handle_opacity = 0.2;
    scroll.active_handle_opacity = 0.35;
    scroll.interact_handle_opacity = 0.55;
    style.spacing.combo_height = 320.0;
    style.spacing.tooltip_width = 360.0;
    style.interaction.selectable_labels = false;
    style.interaction.interact_radius = 7.0;
    apply_colours(theme, &mut style.visuals);
}

fn apply_colours(theme: &Theme, visuals: &mut egui::Visuals) {
    let border = Stroke::new(1.0, theme.border);
    visuals.panel_fill = theme.panel;
    visuals.window_fill = theme.raised;
    visuals.extreme_bg_color = theme.field;
    visuals.faint_bg_color = theme.stripe;
    visuals.code_bg_color = theme.control;
    visuals.hyperlink_color = theme.accent;
    visuals.error_fg_color = theme.problem;
    visuals.warn_fg_color = theme.warning;
    visuals.weak_text_color = Some(theme.faint);
    visuals.window_stroke = border;
    visuals.window_corner_radius = 10.into();
    visuals.menu_corner_radius = 8.into();
    visuals.popup_shadow = Shadow { offset: [0, 4], blur: 16, spread: 0, color: theme.shadow };
    visuals.window_shadow = visuals.popup_shadow;
    visuals.selection.bg_fill = theme.panel.lerp_to_gamma(theme.accent, 0.22);
    visuals.selection.stroke = Stroke::new(1.0, theme.accent);
    // A blinking cursor would keep an idle window drawing.
    visuals.text_cursor.blink = false;
    visuals.text_cursor.stroke = Stroke::new(1.5, theme.accent);
    let widgets = &mut visuals.widgets;
    let states = [
        (&mut widgets.noninteractive, theme.panel, theme.border),
        (&mut widgets.inactive, theme.control, theme.border.lerp_to_gamma(theme.faint, 0.25)),
        (&mut widgets.hovered, theme.hover, theme.faint),
        (&mut widgets.active, theme.hover, theme.accent),
        (&mut widgets.open, theme.hover, theme.border),
    ];
    for (state, fill, outline) in states {
        state.bg_fill = fill;
        state.weak_bg_fill = fill;
        state.bg_stroke = Stroke::new(1.0, outline);
        state.fg_stroke = Stroke::new(1.3, theme.text);
        state.corner_radius = CornerRadius::same(4);
        state.expansion = 0.0;
    }
}
