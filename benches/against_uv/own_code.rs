//! `audit` of a serving stack's `uv.lock`, with generated code of the user's.

use crate::measure::{STACKLOCK, Sample, median_of, with_tools};
use crate::support::Project;

const PYPROJECT: &str = "\
[project]
name = 'app'
version = '1'
requires-python = '==3.11.*'
dependencies = ['vllm>=0.20']

[tool.uv]
exclude-newer = '2026-12-25T00:00:00Z'
environments = [\"sys_platform == 'linux' and platform_machine == 'x86_64'\"]
";

const IMPORTS: &str = "\
import json
import logging

import numpy as np
import torch
from fastapi import APIRouter, HTTPException
from transformers import AutoTokenizer
from vllm import LLM, SamplingParams

logger = logging.getLogger(__name__)
router = APIRouter()
";

/// `$` stands for a number.
const SECTION: &str = r#"

class Head$(torch.nn.Module):
    """Scores the hidden states of one request."""

    def __init__(self, width: int = $ + 64):
        super().__init__()
        self.norm = torch.nn.LayerNorm(width)
        self.project = torch.nn.Linear(width, 2, bias=False)

    def forward(self, states, mask=None):
        if mask is not None:
            states = states.masked_fill(~mask, 0.0)
        return torch.softmax(self.project(self.norm(states)), dim=-1)


def summarise$(scores, path):
    values = np.asarray(scores, dtype=np.float32)
    summary = {"mean": float(np.mean(values)), "top": np.argsort(values)[-3:].tolist()}
    with open(path, "w") as file:
        json.dump(summary, file, indent=2)
    return summary


@router.post("/generate/$")
def generate$(model: str, prompts: list[str]):
    if not prompts:
        raise HTTPException(status_code=400, detail="no prompts")
    tokenizer = AutoTokenizer.from_pretrained(model)
    logger.info("%d tokens", sum(len(tokenizer.encode(it)) for it in prompts))
    outputs = LLM(model=model).generate(prompts, SamplingParams(temperature=0.2, max_tokens=$ + 1))
    return [output.outputs[0].text for output in outputs]
"#;

pub fn run() {
    println!("| Own files | Cold | Warm | After an edit | Memory |\n|--:|--:|--:|--:|--:|");
    for count in [500, 5000] {
        let project = with_tools(Project::online());
        project.write("pyproject.toml", PYPROJECT);
        project.shell("uv lock --python tools/bin/python").exits(0);
        for number in 0..count {
            project.write(&path(number), module(number));
        }
        let audit = || [Sample::take(&project, STACKLOCK, "audit --json")];
        let ([cold], [warm]) = (audit(), median_of(7, audit));
        let mut edits = count..;
        let [edited] = median_of(3, || {
            project.write(&path(0), module(edits.next().unwrap()));
            audit()
        });
        println!(
            "| {count} | {:.2} s | {:.2} s | {:.2} s | {} MB |",
            cold.seconds,
            warm.seconds,
            edited.seconds,
            cold.megabytes.max(edited.megabytes)
        );
    }
}

fn path(number: usize) -> String {
    format!("app/part{}/module{number}.py", number / 20)
}

/// About 200 lines.
fn module(number: usize) -> String {
    let sections = (6 * number..6 * number + 6).map(|it| SECTION.replace('$', &it.to_string()));
    IMPORTS.to_owned() + &String::from_iter(sections)
}
