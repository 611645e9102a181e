"""Ten tasks from NLTK's corpora, none of which is a source of `instant`'s training data.

The corpora are read in place. docs/instant.md credits the people who labelled them.
"""

import random
import re
from xml.etree import ElementTree

from bench.training.instant.examples import Example

CASES = 200  # a task, at most, spread evenly over its labels


def choice(instructions, criteria):
    return {"type": "choice", "instructions": instructions, "criteria": criteria}


def noul(instructions):
    return {"type": "noul", "instructions": instructions}


def lines(path):
    return [line.strip() for line in path.read_text("latin-1").split("\n") if line.strip()]


def question_types(corpora):
    names = {
        "ABBR": "an abbreviation",
        "DESC": "a definition or explanation",
        "ENTY": "a thing",
        "HUM": "a person or group",
        "LOC": "a place",
        "NUM": "a number or date",
    }
    pairs = (line.split(" ", 1) for line in lines(corpora / "qc/test.txt"))
    cases = [(text, names[label.partition(":")[0]]) for label, text in pairs]
    return choice("What kind of answer does the question seek?", list(names.values())), cases


def news_topics(corpora):
    names = {
        "earn": "company earnings",
        "acq": "mergers and acquisitions",
        "crude": "crude oil",
        "trade": "international trade",
        "money-fx": "currency markets",
        "interest": "interest rates",
        "ship": "shipping",
        "sugar": "sugar",
        "coffee": "coffee",
        "gold": "gold",
    }
    cases = []
    for name, *topics in map(str.split, lines(corpora / "reuters/cats.txt")):
        if name.startswith("test/") and len(topics) == 1 and topics[0] in names:
            cases.append((" ".join(lines(corpora / "reuters" / name)), names[topics[0]]))
    return choice("What is this news item about?", list(names.values())), cases


def chat_acts(corpora):
    names = {
        "Greet": "greeting",
        "Bye": "goodbye",
        "whQuestion": "open question",
        "ynQuestion": "yes/no question",
        "Accept": "agreement",
        "Reject": "disagreement",
        "Emotion": "emotion",
        "Statement": "statement",
    }
    files = sorted(corpora.glob("nps_chat/*posts.xml"))
    posts = (post for file in files for post in ElementTree.parse(file).iter("Post"))
    cases = [(post.text, names[post.get("class")]) for post in posts if post.get("class") in names]
    return choice("What kind of chat message is this?", list(names.values())), cases


def film_sentences(corpora):
    files = {"positive": "rt-polarity.pos", "negative": "rt-polarity.neg"}
    folder = corpora / "sentence_polarity"
    cases = [(text, label) for label, name in files.items() for text in lines(folder / name)]
    return choice("What does the critic think of the film?", list(files)), cases


def long_film_reviews(corpora):
    files = sorted(corpora.glob("movie_reviews/*/*.txt"))
    cases = [(" ".join(lines(file)), file.parent.name == "pos") for file in files]
    return noul("Does the reviewer recommend the film?"), cases


def subjectivity(corpora):
    files = {True: "quote.tok.gt9.5000", False: "plot.tok.gt9.5000"}
    folder = corpora / "subjectivity"
    cases = [(text, label) for label, name in files.items() for text in lines(folder / name)]
    return noul("Does the sentence give the writer's opinion?"), cases


def pros_and_cons(corpora):
    cases = []
    for name in ("IntegratedPros.txt", "IntegratedCons.txt"):
        for line in lines(corpora / "pros_cons" / name):
            cases.append((re.sub(r"</?(Pros|Cons)>", "", line), "Cons" in name))
    return noul("Does this name a drawback of the product?"), cases


def spam(corpora):
    cases = []
    for name, genre in map(str.split, lines(corpora / "masc_tagged/categories.txt")):
        if genre in ("spam", "email"):
            tagged = (corpora / "masc_tagged" / name).read_text("latin-1").split()
            cases.append((" ".join(word.rpartition("_")[0] for word in tagged), genre == "spam"))
    return noul("Is this email spam?"), cases


def entailment(corpora):
    cases = []
    for pair in ElementTree.parse(corpora / "rte/rte3_test.xml").iter("pair"):
        state = {"text": pair.findtext("t"), "claim": pair.findtext("h")}
        cases.append((state, pair.get("entailment") == "YES"))
    return noul("Does the claim follow from the text?"), cases


def genres(corpora):
    names = ("news", "religion", "government", "hobbies", "romance", "science_fiction")
    cases = []
    for name, genre in map(str.split, lines(corpora / "brown/cats.txt")):
        if genre in names:
            tagged = (corpora / "brown" / name).read_text("latin-1").split()
            words = [word.rpartition("/")[0] for word in tagged]
            cases += [(" ".join(words[n : n + 80]), genre) for n in range(0, 1600, 200)]
    return choice("What kind of writing is this passage from?", list(names)), cases


TASKS = (
    *(question_types, news_topics, chat_acts, genres, film_sentences),
    *(long_film_reviews, subjectivity, pros_and_cons, spam, entailment),
)


def examples(corpora):
    for task in TASKS:
        question, cases = task(corpora)
        random.Random(0).shuffle(cases)
        labels = dict.fromkeys(label for _, label in cases)
        for label in labels:
            states = [state for state, given in cases if given == label][: CASES // len(labels)]
            yield from (Example(task.__name__, state, question, label) for state in states)
