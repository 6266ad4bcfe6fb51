//! The terminal, which is put back as it was on every way out.

use std::io::{self, BufWriter, Stdout};

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use ratatui::{Terminal, TerminalOptions, Viewport};

/// A frame is written in one piece, so that an alert's sequence cannot land inside it.
const FRAME_BYTES: usize = 256 << 10;

pub struct Screen {
    /// The terminal's own drop would report to a terminal that may have gone, and panic.
    terminal: std::mem::ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    area: Rect,
    drawn: Vec<Line<'static>>,
}

impl Screen {
    /// `on_panic` is called after a panic on any thread, once its message can be read.
    pub fn enter(on_panic: impl Fn() + Send + Sync + 'static) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report(panic);
            on_panic();
        }));
        let backend = CrosstermBackend::new(BufWriter::with_capacity(FRAME_BYTES, io::stdout()));
        let terminal = Terminal::with_options(
            backend,
            TerminalOptions {
                viewport: Viewport::Fixed(Rect::ZERO),
            },
        )?;
        let mut screen = Self {
            terminal: std::mem::ManuallyDrop::new(terminal),
            area: Rect::ZERO,
            drawn: Vec::new(),
        };
        screen.take_over().map(|()| screen)
    }

    fn take_over(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen)?;
        // An old Windows console has none.
        _ = execute!(io::stdout(), EnableBracketedPaste);
        self.clear()
    }

    /// The next picture is drawn whole, at the terminal's present size.
    pub fn clear(&mut self) -> io::Result<()> {
        let (width, height) = terminal::size()
            .ok()
            .filter(|size| size.0 > 0 && size.1 > 0)
            .unwrap_or((80, 24));
        self.area = Rect::new(0, 0, width, height);
        self.drawn.clear();
        self.terminal.resize(self.area)
    }

    /// A picture that is like the last costs no write.
    pub fn draw(
        &mut self,
        picture: impl FnOnce(usize, usize) -> Vec<Line<'static>>,
    ) -> io::Result<()> {
        let lines = picture(self.area.width.into(), self.area.height.into());
        if lines != self.drawn {
            self.terminal
                .draw(|frame| frame.render_widget(Paragraph::new(lines.clone()), frame.area()))?;
            self.drawn = lines;
        }
        Ok(())
    }

    pub fn suspend(&mut self) -> io::Result<()> {
        leave();
        trueidle_system::child::suspend();
        self.take_over()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        leave();
    }
}

/// To leave the alternate screen twice would move the cursor back over what was printed since.
fn leave() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        _ = execute!(io::stdout(), DisableBracketedPaste);
        _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
        _ = terminal::disable_raw_mode();
    }
}
