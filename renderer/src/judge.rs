//! Draws one file in each way, and says what came of it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use anyspv::{Error, Module, Options, Stage};

use crate::case::Case;
use crate::compare;
use crate::frame::{Code, Frame, Picture};
use crate::scene::{CannotFeed, Scene, Source, Way};
use crate::tools::Tools;
use crate::vulkan::Vulkan;
use crate::webgpu::WebGpu;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// All three pictures are the same.
    Three,
    /// The untouched result is undefined, and our two are the same.
    Ours,
    /// WGSL refuses it or cannot be fed, and the two on Vulkan are the same.
    Vulkan,
    /// Every way leaves the picture as it was, which shows nothing.
    Blank,
    /// The renderer cannot make its inputs, or fewer than two ways can be drawn.
    NotDrawn,
    /// The compiler refuses it for Vulkan too.
    Refused,
    Failed,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Three => "three ways",
            Self::Ours => "our two",
            Self::Vulkan => "vulkan's two",
            Self::Blank => "blank",
            Self::NotDrawn => "not drawn",
            Self::Refused => "refused",
            Self::Failed => "failed",
        }
    }
}

pub struct Judge {
    pub tools: Tools,
    /// By file name.
    pub undefined: BTreeMap<String, String>,
    pub vulkan: Vulkan,
    pub webgpu: WebGpu,
}

/// The verdict that an error stands for, unless it is a failure.
fn declined(error: &anyhow::Error) -> Option<Verdict> {
    match error.downcast_ref::<Error>() {
        Some(Error::Unsupported { .. } | Error::Limit { .. }) => Some(Verdict::Refused),
        _ => error.is::<CannotFeed>().then_some(Verdict::NotDrawn),
    }
}

impl Judge {
    pub fn file(&self, path: &Path) -> Result<(Verdict, String)> {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let text = String::from_utf8_lossy(&bytes);
        let module = match path.extension().and_then(|extension| extension.to_str()) {
            Some("draw") => return self.case(Case::parse(&text, &self.tools)?),
            Some("vert") => self.tools.glsl(Stage::Vertex, &text)?,
            Some("frag") => self.tools.glsl(Stage::Fragment, &text)?,
            _ => Module::from_spirv(&bytes)?,
        };
        let listed = path.file_name().and_then(|name| self.undefined.get(name.to_str()?));
        let undefined = match listed.map(|line| line.split_once(": ")) {
            None => None,
            Some(Some(("untouched", reason))) => Some(reason.to_owned()),
            Some(Some(("always", reason))) => return Ok((Verdict::NotDrawn, format!("it is undefined: {reason}"))),
            Some(_) => bail!("its line among the undefined results needs `untouched:` or `always:`"),
        };
        let scene = Source::new(module, Options::new(), None).and_then(Scene::around);
        match scene.and_then(|scene| self.draw_all(scene, &Case { undefined, ..Case::default() })) {
            Err(error) => declined(&error).map(|verdict| (verdict, error.to_string())).ok_or(error),
            outcome => outcome,
        }
    }

    fn case(&self, mut case: Case) -> Result<(Verdict, String)> {
        let mut given = std::mem::take(&mut case.given);
        given.read_back = case.expected_buffers().into_keys().collect();
        let fragment = case.fragment.take().context("there is no fragment shader")?;
        self.draw_all(Scene::given(case.vertex.take(), fragment, given)?, &case)
    }

    fn draw(&self, frame: &Frame) -> Result<Picture> {
        match frame.vertex.code {
            Code::Spirv(_) => self.vulkan.draw(frame),
            Code::Wgsl(_) => self.webgpu.draw(frame),
        }
    }

    /// A driver may crash on an invalid module, so none is drawn.
    fn fault(&self, frame: &Frame) -> Result<Option<String>> {
        for shader in [&frame.vertex, &frame.fragment] {
            if let Code::Spirv(words) = &shader.code
                && let Some(fault) = self.tools.fault(words)?
            {
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }

    fn draw_all(&self, mut scene: Scene, case: &Case) -> Result<(Verdict, String)> {
        let is_too_narrow = !self.vulkan.has_16_bit_varyings && scene.widen_varyings();
        let legalized = scene.frame(Way::Vulkan)?;
        if let Some(fault) = self.fault(&legalized)? {
            bail!("the output is invalid: {fault}");
        }
        let mut pictures = vec![("legalized", self.draw(&legalized).context("legalized")?)];
        let mut notes = Vec::new();

        let is_literal = !case.expected.is_empty();
        match (scene.frame(Way::Wgsl).and_then(|frame| self.draw(&frame)), &case.not_for_wgsl) {
            (Ok(picture), None) => pictures.push(("WGSL", picture)),
            (Ok(_), Some(words)) => bail!("WGSL should be refused for `{words}`"),
            (Err(error), Some(words)) if error.to_string().contains(words) => notes.push(format!("WGSL: {error}")),
            (Err(error), _) if !is_literal && declined(&error).is_some() => notes.push(format!("WGSL: {error}")),
            (Err(error), _) => return Err(error.context("WGSL")),
        }
        let has_wgsl = pictures.len() > 1;

        let untouched = scene.frame(Way::Untouched)?;
        let invalid = self.fault(&untouched)?.map(|fault| format!("it is invalid: {fault}"));
        ensure!(!is_literal || invalid.is_none() || case.undefined.is_some(), "{}", invalid.unwrap_or_default());
        let undefined =
            case.undefined.clone().or(invalid).or(is_too_narrow.then(|| "the device lacks 16-bit varyings".into()));
        match &undefined {
            Some(reason) => notes.push(format!("untouched: {reason}")),
            None => pictures.push(("untouched", self.draw(&untouched).context("untouched")?)),
        }

        for (way, picture) in &pictures {
            case.expected.iter().try_for_each(|wanted| compare::meets(picture, wanted)).context(*way)?;
            compare::same(&pictures[0].1, picture, scene.colours()).with_context(|| format!("legalized and {way}"))?;
        }
        let verdict = match (undefined.is_none(), has_wgsl) {
            (false, false) => Verdict::NotDrawn,
            _ if !is_literal && compare::is_blank(&pictures[0].1) => Verdict::Blank,
            (true, true) => Verdict::Three,
            (false, true) => Verdict::Ours,
            (true, false) => Verdict::Vulkan,
        };
        Ok((verdict, notes.join("; ")))
    }
}
