"""The models behind the CRDs, the receipts and the reference pages."""
