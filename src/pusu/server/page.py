"""The page on which to try the model: a form for one row, and its answer with the reasons. It has no scripts."""

from urllib.parse import parse_qsl

from pusu.base.errors import PusuError, listed
from pusu.base.formatting import shortened
from pusu.base.translation import current_language, sentences, tr
from pusu.classifier.predictions import UncertaintyOutputs
from pusu.display.blocks import Block, Section, caution, headline, remark
from pusu.display.html import render
from pusu.server.fields import read_form
from pusu.server.service import NumberService, Row, Service

VERSION_KEY = "!model"  # No field has this name, as a column's name is percent-encoded.
MAX_EXPLAINED_TAGS = 10
LANGUAGE_NAMES = {"en": "English", "zh": "中文"}


def page(service: Service, body: bytes | None = None) -> tuple[str, int]:
    """The page and its status. `body` is that of a submitted form."""
    form = None if body is None else dict(parse_qsl(body.decode(errors="replace")))
    fields, row = read_form(service, form)
    opening: list[Block] = [_introduction(service)]
    answer: list[Block] = []
    status = 200
    if any(field.error for field in fields):
        opening.append(caution(tr("There is no answer yet. Correct the fields that are marked, and try again.")))
        status = 422
    elif row is not None:
        try:
            answer = _answer(service, row)
        except PusuError as error:
            answer, status = [caution(str(error))], 422
    if form is not None and form.get(VERSION_KEY, service.version) != service.version:
        replaced = tr(
            "The model was replaced after this form was opened. The fields and the answer are the new model's."
        )
        (answer or opening).insert(0, caution(replaced))
    words = {
        "submit": tr("Predict"),
        "start_over": tr("Clear the form"),
        "start_over_link": f"?lang={current_language()}",
        "answer": tr("Answer"),
        "for_programs": tr("Programs can POST JSON to /predict and /explain. The schema is in"),
    }
    html = render(
        "form.html",
        title=tr("Predict {label}", label=shortened(service.classifier.spec.label, 100)),
        opening=opening,
        fields=fields,
        answer=answer,
        words=words,
        version_key=VERSION_KEY,
        version=service.version,
        languages={code: name for code, name in LANGUAGE_NAMES.items() if code != current_language()},
    )
    return html, status


def _introduction(service: Service) -> Block:
    answers = (
        tr("The answer is any number of: {labels}.") if service.has_tags else tr("The answer is one of: {labels}.")
    )
    if isinstance(service, NumberService):
        answers = tr("The answer is a number.")
    if any(each.blank_is_evidence for each in service.inputs):
        blanks = tr("Fill in what you know. An empty field is not used, unless its hint says otherwise.")
    else:
        blanks = tr("Fill in what you know. An empty field is not used.")
    return remark(sentences(answers.format(labels=listed(map(shortened, service.labels))), blanks))


def _assurances(service: Service, row: Row) -> list[Block]:
    """What the server adds to an answer, if it was started with a coverage or with novelty."""
    given = service.predict([row])[0] if service.uncertainty != UncertaintyOutputs() else {}
    blocks: list[Block] = []
    if "classes" in given:
        blocks.append(remark(tr("The classes that can't be ruled out: {classes}.", classes=listed(given["classes"]))))
    if "novelty" in given:
        blocks.append(remark(tr("This row is more unusual than {share:.0%} of ordinary rows.", share=given["novelty"])))
    return blocks


def _answer(service: Service, row: Row) -> list[Block]:
    if not service.has_tags:
        explanation, warnings = service.explain(row)
        return [*map(caution, warnings), *explanation._blocks(), *_assurances(service, row)]
    chosen = service.predict([row])[0]
    likeliest = sorted(chosen["posterior"], key=lambda tag: -chosen["posterior"][tag])
    tags = [tag for tag in likeliest if tag in chosen["prediction"]]
    blocks: list[Block] = [*map(caution, chosen.get("warnings", ()))]
    blocks.append(headline(tr("Tags: {tags}", tags=listed(tags, 100)) if tags else tr("No tag is likely enough.")))
    if len(tags) > MAX_EXPLAINED_TAGS:
        blocks.append(remark(tr("The {count} likeliest are explained below.", count=MAX_EXPLAINED_TAGS)))
    for tag in tags[:MAX_EXPLAINED_TAGS] or likeliest[:1]:
        explanation, _ = service.explain(row, tag)
        title = tag if tags else tr("The most probable tag: {tag}", tag=tag)
        blocks.append(Section(title, [explanation._headline, *explanation._working]))
    return blocks
