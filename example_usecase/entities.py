"""What the use case stores. Each row belongs to the transaction of one mail."""

from decimal import Decimal

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from odf.transaction import TransactionalEntity


class Email(TransactionalEntity):
    sender: Mapped[str] = mapped_column(default="")
    subject: Mapped[str] = mapped_column(default="")
    attachments: Mapped[list["Attachment"]] = relationship(back_populates="email", cascade="all, delete-orphan")


class Attachment(TransactionalEntity):
    name: Mapped[str]
    type: Mapped[str]
    content: Mapped[bytes]
    charset: Mapped[str] = mapped_column(default="utf-8")
    email_uuid: Mapped[str] = mapped_column(ForeignKey("email.uuid"))
    email: Mapped[Email] = relationship(back_populates="attachments")


class Invoice(TransactionalEntity):
    total: Mapped[Decimal]
    currency: Mapped[str | None]
    email_uuid: Mapped[str] = mapped_column(ForeignKey("email.uuid"), unique=True)
    email: Mapped[Email] = relationship()
