def find(parcels, adress):
    """Returns the parcels that are on their way to one house."""
    # A parcel that was returned has no destinaton.
    return [parcel for parcel in parcels if parcel.destination == adress]
