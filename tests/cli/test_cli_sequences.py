"""Tables with a row for each word."""

import csv
import io
from pathlib import Path

SENTENCES = [("the can fell", "DET NOUN VERB"), ("we can", "PRON AUX"), ('" we fell', "PUNCT PRON VERB")] * 4
ROWS = [(k, *pair) for k, each in enumerate(SENTENCES) for pair in zip(*map(str.split, each), strict=True)]


def conll(separator="\n"):
    return separator.join("".join(f"{w}\t{t}\n" for k, w, t in ROWS if k == own) for own in range(len(SENTENCES)))


def test_blank_lines_and_a_column_give_the_same_score(cli):
    Path("blank.tsv").write_text(conll())
    Path("numbered.tsv").write_text("Sentence\tWord\tTag\n" + "".join(f"{k}\t{w}\t{t}\n" for k, w, t in ROWS))
    blank = cli("run pos_hmm --data blank.tsv --no-header --score Tag --holdout 4 --json").json
    numbered = cli("run pos_hmm --data numbered.tsv --sequence sentence --score Tag --holdout 4 --json").json
    assert (blank["cycles"], blank["scored"], blank["accuracy"]) == (9, 8, 1)
    assert blank["confusion"] == numbered["confusion"]


def test_a_saved_tagger_tests_and_answers_word_by_word(cli):
    Path("train.tsv").write_text(conll())
    Path("new.txt").write_text("Word\nwe\ncan\n\nthe\ndog\nfell\n")
    assert cli("run pos_hmm --data train.tsv --no-header --save pos.agent --report run.html").status == 0
    assert cli("run pos.agent --test train.tsv --no-header --score Tag --json").json["correct"] == len(ROWS)
    rows = list(csv.DictReader(io.StringIO(cli("query pos.agent --data new.txt").out)))
    found = [f"{row['sequence']} {row['at']} {row['Tag']}" for row in rows]
    assert found == ["1 0 PRON", "1 1 AUX", "2 0 DET", "2 1 NOUN", "2 2 VERB"]
    assert [bool(row["log_evidence"]) for row in rows] == [True, False, True, False, False]


def test_an_empty_row_is_no_blank_line(cli):
    Path("saved.tsv").write_text(conll("\t\n"))
    result = cli("run pos_hmm --data saved.tsv --no-header")
    assert result.status == 1
    assert "row 4 has only empty cells" in result.err


def test_the_option_needs_a_sequence_and_its_column(cli):
    assert "first argument is open-ended" in cli("run pets.sigma --data pets.csv --sequence Kind").err
    assert 'no column "id"' in cli("run pos_hmm --data sentences.csv --sequence id").err


def test_the_likeliest_paths_are_written_word_by_word(cli):
    Path("train.tsv").write_text(conll())
    Path("new.txt").write_text("Word\nwe\ncan\n\nthe\ncan\nfell\n")
    assert cli("run pos_hmm --data train.tsv --no-header --save pos.agent").status == 0
    rows = list(csv.DictReader(io.StringIO(cli("run pos.agent --data new.txt --no-learn --mpe Word,Tag").out)))
    found = [f"{row['cycle']} {row['at']} {row['Word']} {row['Tag']}" for row in rows]
    assert found == ["13 0 we PRON", "13 1 can AUX", "14 0 the DET", "14 1 can NOUN", "14 2 fell VERB"]
    result = cli("run pos.agent --data new.txt --no-learn --mpe Tag --json").json
    assert result["mpe"] == {"Tag": [["PRON", "AUX"], ["DET", "NOUN", "VERB"]]}
    assert result["log_probability"] == [float(row["log_probability"]) for row in rows if row["log_probability"]]


def test_other_rows_of_an_assignment_are_columns(cli):
    assert cli("run hmm_smoothing --mpe Weather").out.startswith("cycle,Weather.1,Weather.2,")
    assert cli("run pos_crf --data features.csv --mpe Feature").out.startswith("cycle,at,Feature.word,Feature.suffix,")
    assert "no open distribution Halt" in cli("run pos_hmm --mpe Halt").err


def test_empty_rows_below_the_data_do_not_lengthen_the_last_sentence(cli):
    Path("padded.tsv").write_text(conll() + "\t\n\t\n")
    assert "has only empty cells" in cli("run pos_hmm --data padded.tsv --no-header").err


def test_the_columns_of_rows_may_be_in_another_case(cli):
    text = "Feature.word,Feature.suffix,Tag\nthe,he,DET\ncan,an,NOUN\n"
    Path("plain.csv").write_text(text)
    Path("upper.csv").write_text(text.replace("Feature.word,Feature.suffix", "FEATURE.WORD,FEATURE.SUFFIX"))
    plain, upper = (cli(f"run pos_crf --data {name}.csv --json").json for name in ("plain", "upper"))
    assert upper["log_evidence"] == plain["log_evidence"]
