"""Fictional vocabulary entries in each publisher's file format."""


def format_rrf(*rows):
    return "".join(f"{'|'.join(row)}|\n" for row in rows)


def build_name_row(concept, text, language="ENG", status="P", spelling="PF", source="MSH", kind="MH", suppressed="N"):
    return [concept, language, status, "", spelling, "", "Y", *[""] * 4, source, kind, "", text, "0", suppressed, ""]


def build_relation_row(first, second, relation):
    return [first, "", "CUI", "RN", second, "", "CUI", relation, "", "", "RXNORM", "", "", "", "", ""]


VOCABULARY_FILES = {
    "drugbank vocabulary.csv": {
        "drugbank vocabulary.csv": "DrugBank ID,Accession Numbers,Common name,CAS,UNII,Synonyms,Standard InChI Key\n"
        "DB99999,,Fictazine,,,Zentrelix | Fictazina,\n"
    },
    "full database.xml": {
        "full database.xml": '<drugbank xmlns="http://www.drugbank.ca"><drug><name>Fictazine</name>'
        "<synonyms><synonym>Fictazina</synonym></synonyms><products><product><name>Zentrelix Tab 5mg</name></product>"
        "<product><name>Duofict</name></product></products><mixtures><mixture><name>Duofict</name>"
        "<ingredients>Fictazine + Aspirin</ingredients></mixture></mixtures>"
        "<pathways><pathway><drugs><drug><name>Other</name></drug></drugs></pathway></pathways></drug></drugbank>"
    },
    "CHV_concepts_terms_flatfile_20110204.tsv": {
        "CHV_concepts_terms_flatfile_20110204.tsv": "".join(
            f"C1\t{term}\tfictazine\tFictazine\t\tno\tno\t{disparaged}\t0.5\n"
            for term, disparaged in (("zentrelix", "no"), ("fictazina", "no"), ("fiktazeen", "yes"))
        )
    },
    "MRCONSO.RRF": {
        "MRCONSO.RRF": format_rrf(
            build_name_row("C1", "Zentrelix", status="S"),
            build_name_row("C1", "Fictazina", spelling="VO"),
            build_name_row("C1", "Fictazine"),
            build_name_row("C1", "Fictazien", language="DUT"),
            build_name_row("C1", "Obsolete", status="S", suppressed="O"),
            build_name_row("C2", "Bicycle"),
        ),
        "MRSTY.RRF": format_rrf(
            ["C1", "T121", "A1", "Pharmacologic Substance"], ["C2", "T073", "A1", "Manufactured Object"]
        ),
    },
    "RXNCONSO.RRF": {
        "RXNCONSO.RRF": format_rrf(
            build_name_row("1", "fictazine", source="RXNORM", kind="IN"),
            build_name_row("2", "Zentrelix", source="RXNORM", kind="BN"),
            build_name_row("3", "Fictazina", source="RXNORM", kind="BN"),
        ),
        "RXNREL.RRF": format_rrf(
            build_relation_row("1", "2", "tradename_of"), build_relation_row("1", "3", "tradename_of")
        ),
    },
    "drug.txt": {
        "drug.txt": '"1","","Human","02000001","ZENTRELIX TAB 5MG"\n"2","","Human","02000002","FICTAZINA"\n'
        '"3","","Veterinary","02000003","HORSEFICT"\n',
        "ingred.txt": "".join(
            f'"{drug_code}","9","FICTAZINE (FICTAZINE MESYLATE)","I","5","MG"\n' for drug_code in "123"
        ),
    },
    "site.obo": {
        "site.obo": "format-version: 1.2\n\n[Term]\nid: X:1\nname: Fictazine ! a comment\n"
        'synonym: "Zentrelix" EXACT []\nsynonym: "Fictazina" EXACT layperson []\n\n'
        "[Term]\nid: X:2\nname: Gone\nis_obsolete: true\n\n[Typedef]\nname: part of\n"
    },
    "ours.csv": {"ours.csv": "Our brands\n\nGeneric name;Brand\nFictazine;Zentrelix|Fictazina\n"},
}
