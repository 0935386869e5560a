"""What providers and mail clients call their special folders, and Gmail its labels, in lower case."""

from typing import Literal

Use = Literal["junk", "sent", "archive", "trash", "drafts"]

_NAMES: dict[Use, str] = {
    "junk": "junk|junk email|junk e-mail|junk mail|spam|bulk|bulk mail|junk-e-mail|spamverdacht|courrier indésirable"
    "|indésirables|correo no deseado|posta indesiderata|lixo eletrônico|ongewenste e-mail|спам|垃圾邮件|垃圾郵件"
    "|迷惑メール|스팸함",
    "sent": "sent|sent items|sent messages|sent mail|gesendet|gesendete elemente|gesendete objekte|envoyés"
    "|messages envoyés|éléments envoyés|enviado|enviados|elementos enviados|posta inviata|inviati|verzonden"
    "|отправленные|已发送|已发邮件|已发送邮件|寄件備份|送信済み|보낸편지함",
    "archive": "archive",
    "trash": "trash|bin|deleted|deleted items|deleted messages|papierkorb|gelöscht|gelöschte elemente"
    "|gelöschte objekte|corbeille|éléments supprimés|papelera|elementos eliminados|cestino|posta eliminata|lixeira"
    "|itens excluídos|prullenbak|verwijderde items|papperskorgen|kosz|корзина|удаленные|已删除|已删除邮件|废纸篓"
    "|回收站|垃圾桶|刪除的郵件|ゴミ箱|ごみ箱|휴지통",
    "drafts": "drafts|draft|entwürfe|brouillons|borradores|bozze|rascunhos|concepten|черновики|草稿|草稿箱|下書き",
}
USUAL_NAMES = {use: names.split("|") for use, names in _NAMES.items()}
