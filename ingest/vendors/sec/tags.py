"""Which XBRL tags give each item. An item takes the first of its alternatives that a period has."""

import polars as pl

IFRS = "ifrs-full:"  # tags without a prefix are US GAAP
COVER_SHARES = "dei:EntityCommonStockSharesOutstanding"
PUBLIC_FLOAT = "dei:EntityPublicFloat"
# Failing a count on the cover page, the first of these.
SHARE_COUNTS = (
    "CommonStockSharesOutstanding",
    f"{IFRS}NumberOfSharesOutstanding",
    "WeightedAverageNumberOfSharesOutstandingBasic",
    "WeightedAverageNumberOfShareOutstandingBasicAndDiluted",
    f"{IFRS}WeightedAverageShares",
    "WeightedAverageNumberOfDilutedSharesOutstanding",
)


def _each(*tags: str) -> list[pl.Expr]:
    return [pl.col(tag) for tag in tags]


def _sum(*parts: str | pl.Expr) -> pl.Expr:
    """The sum of the parts that are reported; null if none is."""
    return pl.when(pl.coalesce(parts).is_not_null()).then(pl.sum_horizontal(parts))


_CONTRACT_REVENUE = pl.coalesce(
    "RevenueFromContractWithCustomerExcludingAssessedTax",
    "SalesRevenueNet",
    "RevenueFromContractWithCustomerIncludingAssessedTax",
)
# Some filers put `Revenues` on a minor line, and the total under another tag.
_TOTAL_REVENUE = pl.when(~(pl.col("Revenues") < 0.9 * _CONTRACT_REVENUE).fill_null(False)).then("Revenues")
_REVENUE = [
    _TOTAL_REVENUE,
    pl.col("RevenuesNetOfInterestExpense"),
    _CONTRACT_REVENUE,
    _sum("SalesRevenueGoodsNet", "SalesRevenueServicesNet"),
    *_each(
        "RegulatedAndUnregulatedOperatingRevenue",
        "HealthCareOrganizationRevenue",
        "RealEstateRevenueNet",
        "OilAndGasRevenue",
        f"{IFRS}Revenue",
        f"{IFRS}RevenueFromContractsWithCustomers",
    ),
]
_MATURING_DEBT = pl.coalesce(
    "LongTermDebtCurrent",
    "LongTermDebtAndCapitalLeaseObligationsCurrent",
    _sum("NotesPayableCurrent", "ConvertibleDebtCurrent", "ConvertibleNotesPayableCurrent"),
)
_ALL_EQUITY = pl.col("StockholdersEquityIncludingPortionAttributableToNoncontrollingInterest")
_MEZZANINE = pl.sum_horizontal(
    "TemporaryEquityCarryingAmountAttributableToParent",
    "RedeemableNoncontrollingInterestEquityCarryingAmount",
)

ITEM_TAGS: dict[str, list[pl.Expr]] = {
    "revenue": _REVENUE,
    "cost_of_revenue": [
        *_each("CostOfRevenue", "CostOfGoodsAndServicesSold"),
        _sum("CostOfGoodsSold", "CostOfServices"),
        pl.coalesce(_REVENUE) - pl.col("GrossProfit"),
        *_each("CostOfGoodsAndServiceExcludingDepreciationDepletionAndAmortization", f"{IFRS}CostOfSales"),
    ],
    "sga_expense": [
        pl.col("SellingGeneralAndAdministrativeExpense"),
        pl.col("GeneralAndAdministrativeExpense")
        + pl.coalesce("SellingAndMarketingExpense", _sum("SellingExpense", "MarketingExpense"), 0),
        *_each(f"{IFRS}SellingGeneralAndAdministrativeExpense", f"{IFRS}AdministrativeExpense"),
    ],
    "operating_income": _each("OperatingIncomeLoss", f"{IFRS}ProfitLossFromOperatingActivities"),
    "net_income": [
        pl.col("NetIncomeLoss"),
        pl.col("ProfitLoss") - pl.col("NetIncomeLossAttributableToNoncontrollingInterest"),
        *_each(
            "NetIncomeLossAvailableToCommonStockholdersBasic",
            "ProfitLoss",
            f"{IFRS}ProfitLossAttributableToOwnersOfParent",
            f"{IFRS}ProfitLoss",
        ),
    ],
    "operating_cash_flow": _each(
        "NetCashProvidedByUsedInOperatingActivities",
        "NetCashProvidedByUsedInOperatingActivitiesContinuingOperations",
        f"{IFRS}CashFlowsFromUsedInOperatingActivities",
    ),
    "capex": _each(
        "PaymentsToAcquirePropertyPlantAndEquipment",
        "PaymentsToAcquireProductiveAssets",
        "PaymentsToAcquireOilAndGasPropertyAndEquipment",
        "PaymentsForCapitalImprovements",
        f"{IFRS}PurchaseOfPropertyPlantAndEquipmentClassifiedAsInvestingActivities",
    ),
    "cash": _each(
        "CashAndCashEquivalentsAtCarryingValue",
        "CashCashEquivalentsRestrictedCashAndRestrictedCashEquivalents",
        "Cash",
        f"{IFRS}CashAndCashEquivalents",
    ),
    "receivables": _each(
        "AccountsReceivableNetCurrent",
        "ReceivablesNetCurrent",
        "AccountsNotesAndLoansReceivableNetCurrent",
        "AccountsReceivableNet",
        f"{IFRS}TradeAndOtherCurrentReceivables",
    ),
    "inventory": _each(
        "InventoryNet",
        "InventoryNetOfAllowancesCustomerAdvancesAndProgressBillings",
        "RetailRelatedInventoryMerchandise",
        f"{IFRS}Inventories",
    ),
    "current_assets": _each("AssetsCurrent", f"{IFRS}CurrentAssets"),
    "ppe_net": _each(
        "PropertyPlantAndEquipmentNet",
        "PropertyPlantAndEquipmentAndFinanceLeaseRightOfUseAssetAfterAccumulatedDepreciationAndAmortization",
        f"{IFRS}PropertyPlantAndEquipment",
    ),
    "intangibles": [
        pl.col("IntangibleAssetsNetIncludingGoodwill"),
        _sum(
            "Goodwill",
            pl.coalesce(
                "IntangibleAssetsNetExcludingGoodwill",
                _sum("FiniteLivedIntangibleAssetsNet", "IndefiniteLivedIntangibleAssetsExcludingGoodwill"),
            ),
        ),
        pl.col(f"{IFRS}IntangibleAssetsAndGoodwill"),
        _sum(f"{IFRS}Goodwill", f"{IFRS}IntangibleAssetsOtherThanGoodwill"),
    ],
    "total_assets": _each("Assets", "LiabilitiesAndStockholdersEquity", f"{IFRS}Assets"),
    "payables": _each(
        "AccountsPayableCurrent",
        "AccountsPayableTradeCurrent",
        "AccountsPayable",
        "AccountsPayableAndAccruedLiabilitiesCurrent",
        f"{IFRS}TradeAndOtherCurrentPayables",
    ),
    "short_term_debt": [
        pl.col("DebtCurrent"),
        _sum(_MATURING_DEBT, pl.coalesce("ShortTermBorrowings", "CommercialPaper", "LinesOfCreditCurrent")),
        pl.col(f"{IFRS}CurrentBorrowingsAndCurrentPortionOfNoncurrentBorrowings"),
        _sum(f"{IFRS}ShorttermBorrowings", f"{IFRS}CurrentPortionOfLongtermBorrowings"),
    ],
    "current_liabilities": _each("LiabilitiesCurrent", f"{IFRS}CurrentLiabilities"),
    "long_term_debt": [
        *_each("LongTermDebtNoncurrent", "LongTermDebtAndCapitalLeaseObligations"),
        pl.col("LongTermDebt") - _MATURING_DEBT.fill_null(0),
        _sum(
            "LongTermNotesPayable",
            "LongTermLineOfCredit",
            pl.coalesce("ConvertibleDebtNoncurrent", "ConvertibleLongTermNotesPayable"),
        ),
        pl.col(f"{IFRS}LongtermBorrowings"),
    ],
    "total_liabilities": [
        pl.col("Liabilities"),
        pl.col("LiabilitiesAndStockholdersEquity")
        - pl.coalesce(_ALL_EQUITY, pl.col("StockholdersEquity") + pl.col("MinorityInterest").fill_null(0))
        - _MEZZANINE,
        pl.col(f"{IFRS}Liabilities"),
    ],
    "equity": [
        pl.col("StockholdersEquity"),
        _ALL_EQUITY - pl.col("MinorityInterest").fill_null(0),
        *_each("PartnersCapital", f"{IFRS}EquityAttributableToOwnersOfParent", f"{IFRS}Equity"),
    ],
}

# Cash flows from financing with no word of a dividend mean that none was paid.
_PER_SHARE = pl.coalesce("CommonStockDividendsPerShareCashPaid", "CommonStockDividendsPerShareDeclared")
_FINANCING = pl.coalesce(
    "NetCashProvidedByUsedInFinancingActivities",
    "NetCashProvidedByUsedInFinancingActivitiesContinuingOperations",
)
DIVIDENDS_PAID = pl.coalesce(
    "PaymentsOfDividendsCommonStock",
    "PaymentsOfOrdinaryDividends",
    "PaymentsOfDividends",
    "DividendsCommonStockCash",
    "DividendsCommonStock",
    _PER_SHARE * pl.coalesce(SHARE_COUNTS),
    pl.when(_FINANCING.is_not_null() & (_PER_SHARE.fill_null(0) == 0)).then(0.0),
).abs()

_RULES = [DIVIDENDS_PAID, *(rule for rules in ITEM_TAGS.values() for rule in rules)]
TAGS = sorted({COVER_SHARES, PUBLIC_FLOAT, *(tag for rule in _RULES for tag in rule.meta.root_names())})
