import pytest

from sidecar.core.language import is_english

BOILERPLATE = "Always greet the guest by name and write down what was promised. " * 200


@pytest.mark.parametrize(
    "state",
    [
        "",
        {},
        "12 345 :-)",
        "fix it",
        "cancel my subscription",
        "Timeouts on de.example.com, la.example.es and el.example.de since noon",
        "Mail jose@correo.es or see https://ayuda.example.es/como/pagar for the steps",
        "Update the café menu before the résumé review",
        "Please send the invoice to José García in São Paulo",
        "The latency is 5 μs",
        "ｈｏｗ ｄｏ Ｉ ｒｅｓｅｔ ｍｙ ｐａｓｓｗｏｒｄ",
        "Why does this fail?\n```\nvar resultado = calcular(precio, cantidad de cosas)\n```",
        {"nachricht_des_kunden": "my parcel never came", "имя": "Maria Garcia Lopez"},
    ],
)
def test_english_or_no_evidence(state):
    assert is_english(state)


@pytest.mark.parametrize(
    "state",
    [
        "Heizung bleibt heute wieder kalt",
        "Wo ist mein Paket",
        "Ik kan niet meer inloggen op de website",
        "MI PEDIDO NO LLEGA",
        "saya tidak bisa masuk",
        "ﾛｸﾞｲﾝﾃﾞｷﾅｲ",
        "ᎣᏏᏲ ᏙᎯᏧ",
        "ሰላም እንዴት ነህ",
        "好",
        "Kubernetes pod 一直重启怎么办",
        {"rules": BOILERPLATE, "guest": {"said": ["Je ne trouve plus la clé de ma chambre."]}},
        BOILERPLATE[:650] + "Non riesco ad aprire la porta della mia camera.",
        [{"said": f"This is turn {n} of a long chat."} for n in range(900)] + ["Где мой заказ?"],
    ],
    ids=lambda state: ascii(state)[-30:],
)
def test_other_languages(state):
    assert not is_english(state)
