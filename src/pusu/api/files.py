"""Models from files: `load`, `merge` and `update`."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from pusu.api.model import Model, check_path, load_classifier
from pusu.base.errors import PusuError, listed, note, system_reason, warn
from pusu.base.files import PathLike
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.tags import Tagger


def model_of(classifier: Classifier) -> Model:
    """Wraps a classifier in the public class that fits it."""
    if isinstance(classifier, Tagger):
        from pusu.api.tags.model import TagModel

        return TagModel(classifier)
    if classifier.spec.edges is not None:
        from pusu.api.regression import NumberModel

        return NumberModel(classifier)
    return Model(classifier)


def load(path: PathLike) -> Model:
    """Loads a model that `Model.save` or `pusu train` wrote."""
    check_path(path, tr("a model's file"))
    return model_of(load_classifier(path))


def merge(models: Iterable[Model | PathLike]) -> Model:
    """Combines models, or model files, by adding their counts. They must have the same mode and column kinds."""
    from pusu.training import updates

    if isinstance(models, Model | str | Path) or not (models := list(models)):
        raise PusuError(tr("merge takes a list of models, or of their files."))
    names = [
        tr("model {number}", number=number) if isinstance(model, Model) else str(model)
        for number, model in enumerate(models, 1)
    ]
    classifiers = [load_classifier(model) for model in models]
    files = Counter(Path(model).resolve() for model in models if not isinstance(model, Model))
    if repeated := [path.name for path, times in files.items() if times > 1]:
        warn(
            tr(
                "these models were given more than once, so their counts are added more than once: {repeated}.",
                repeated=listed(repeated),
            )
        )
    return model_of(updates.merge(classifiers, names))


def update(path: PathLike, change: Callable[[Model], Model]) -> Model:
    """Loads a model file, changes the model and saves it, while any other update of that file waits its turn.

    pusu.update("tickets.pusu", lambda model: model.learn("today.csv"))
    """
    from filelock import FileLock, Timeout

    check_path(path, tr("a model's file"))
    target = Path(path).resolve()
    if not target.is_file():
        load(path)  # Raises the usual error, before a lock file is created for a missing model.
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        try:
            lock.acquire(timeout=2)
        except Timeout:
            note(tr("waiting for another update of {path} to finish.", path=path))
            lock.acquire()
    except OSError as error:
        raise PusuError(
            tr(
                "can't lock {path} to update it: {reason}. Save the result under another name.",
                path=path,
                reason=system_reason(error),
            )
        ) from None
    try:
        model = change(load(path))
        if not isinstance(model, Model):
            raise PusuError(
                tr(
                    "the function given to update must return the new model, because a model is never changed in "
                    "place. {path} was not changed.",
                    path=path,
                )
            )
        model.save(path)
    finally:
        lock.release()
    return model
